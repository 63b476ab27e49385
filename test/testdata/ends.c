// A library that ends the process without its exit handlers.
#include <unistd.h>

void end(int status) { _exit(status); }
