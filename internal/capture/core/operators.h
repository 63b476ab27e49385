// Makes a range of each call of a PyTorch operator, on every thread, through a callback that it
// registers with libtorch. No Python is involved, and PyTorch's profiler stays free.
#ifndef GS_OPERATORS_H
#define GS_OPERATORS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

// Turns the ranges on if options, a sum of enum gs_option, asks for them. It is called at the
// core's entry points, perhaps from several threads at once, and may use the loader.
void gs_operators_init(uint32_t options);

// Looks for PyTorch again, if the ranges are wanted and it was not loaded before. It uses the
// loader.
void gs_operators_look_again(void);

#pragma GCC visibility pop
#endif
