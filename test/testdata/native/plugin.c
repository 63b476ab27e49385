// A library that places.c loads. Its two builds have their mark at one address, on different lines.
#include "here.h"

#ifdef SECOND
void run(void) { HERE("run"); }
#else
void run(void) { HERE("run"); }
#endif
