// Tells the agent which GPUs the process sees.
#ifndef GS_GPU_DEVICES_H
#define GS_GPU_DEVICES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

// Records each device's model, UUID and limits. It returns false until the driver has finished
// initialising.
bool gs_describe_devices(void);

// Reports whether the latest description did not fit the buffer, and so must be repeated.
bool gs_devices_were_lost(void);

#pragma GCC visibility pop
#endif
