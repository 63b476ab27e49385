// HERE makes a mark whose message is the function, file and line that its site should have.
#include <nvtx3/nvToolsExt.h>

#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)
#define WHERE(function) function " " __FILE__ ":" EXPANDED(__LINE__)

// The statement after the call keeps it from becoming a jump.
#define HERE(function)                                                                             \
  do {                                                                                             \
    nvtxMarkA(WHERE(function));                                                                    \
    __asm__ volatile("");                                                                          \
  } while (0)

#define NOINLINE __attribute__((noinline))
