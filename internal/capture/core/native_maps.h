// Tells the agent which files are mapped as code, and where. The agent cannot look for itself,
// because the process may have exited or unloaded a library by then.
#ifndef GS_NATIVE_MAPS_H
#define GS_NATIVE_MAPS_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

// It may be called from several threads at once, and uses the loader. The other functions do not.
void gs_mappings_init(void);

// Returns the string id of the last list, or 0 if a library has been loaded or unloaded since.
uint32_t gs_known_mappings(void);

// Makes a new list and returns its string id, or 0 if it cannot. It may change errno.
uint32_t gs_list_mappings(void);

#pragma GCC visibility pop
#endif
