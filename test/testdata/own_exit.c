// A library that replaces _exit, as a preloaded one may.
#include <stdlib.h>

void _exit(int status) { _Exit(status); }
