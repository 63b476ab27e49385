// Describes the functions that the program launches, and caches the answers.
#ifndef GS_GPU_FUNCTIONS_H
#define GS_GPU_FUNCTIONS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

// Returns the string id of the name that CUPTI gives for a launched function.
uint32_t gs_function_name(void *function, const char *symbol);

// Returns the string id of a launched function's parameter sizes, or 0 if the driver gives none.
uint32_t gs_param_sizes(void *function);

// Asks the driver for a function's local memory, unless it has done so. The function must have been
// launched, so that asking loads no code.
void gs_learn_local_memory(void *function, const char *symbol);

// Returns the bytes of local memory for each thread of a kernel, or 0 if they are unknown. name is
// a string id.
uint32_t gs_local_memory_of(uint32_t name, uint32_t registers);

// Call this when a module is unloaded, since its functions' handles may be given out again.
void gs_forget_functions(void);

#pragma GCC visibility pop
#endif
