// The process's attachment to CUPTI: the library, the subscription, CUPTI's clock and the options.
// Only gs_attach changes it. The other parts read it through the functions here.
#ifndef GS_GPU_ATTACHMENT_H
#define GS_GPU_ATTACHMENT_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define GS_MEMBER(name, parameters) int(*name) parameters;
struct gs_cupti_api {
  GS_CUPTI_FUNCTIONS(GS_MEMBER)
  GS_CUPTI_EXTRAS(GS_MEMBER) // each returns GS_CUPTI_NOT_SUPPORTED if CUPTI lacks it
  GS_CUPTI_RECENT(GS_MEMBER)
};
struct gs_driver_api {
  GS_DRIVER_FUNCTIONS(GS_MEMBER) // each is NULL if the driver lacks it
  GS_DRIVER_RECENT(GS_MEMBER)
};
#undef GS_MEMBER

// This option says that the agent is in this process, and so does not start together with CUDA.
enum { GS_IN_PROCESS = 1 << 16 };

struct gs_attachment {
  uint32_t options; // a sum of enum gs_option and GS_IN_PROCESS
  uint32_t cupti_version;

  // CUPTI's clock is gs_monotonic plus this, so that it looks like the calendar, as a guest
  // expects.
  uint64_t cupti_clock_lead;

  void *cupti_library;  // NULL until a CUPTI has accepted the core as its subscriber
  void *driver_library; // NULL if the program has not loaded the driver
  void *subscriber;     // CUPTI's handle for the subscription
  struct gs_cupti_api cupti;
  struct gs_driver_api driver;
};

// Loads CUPTI, subscribes callback to it, and sets its buffer attributes and its clock. If it
// cannot subscribe, it tells the user why and returns false. chosen and folders are as for
// gs_gpu_start. Once it has succeeded it must not be called again, even after gs_detach.
bool gs_attach(gs_cupti_callback *callback, const char *chosen, const char *folders,
               uint32_t options);

// Gives up the subscription. The library stays loaded, since the driver may hold pointers into it.
// Call it only before capture has begun: detaching later can crash programs that use graphs.
void gs_detach(void);

// The variable is declared inside the function, so that other parts can read it without a call, and
// cannot name it.
static inline const struct gs_attachment *gs_attachment(void) {
  extern struct gs_attachment gs_private_attachment;
  return &gs_private_attachment;
}

static inline const struct gs_cupti_api *gs_cupti(void) { return &gs_attachment()->cupti; }
static inline const struct gs_driver_api *gs_driver(void) { return &gs_attachment()->driver; }
static inline uint32_t gs_cupti_version(void) { return gs_attachment()->cupti_version; }
static inline bool gs_has_option(uint32_t option) { return gs_attachment()->options & option; }

// Returns the time on CUPTI's clock.
uint64_t gs_cupti_time(void);

// Reports whether the driver exports a function of this name.
bool gs_driver_has(const char *function);

// Reports whether a call's result is 0. The user is told of the first failure in the process.
bool gs_succeeds(int result, const char *call);

#pragma GCC visibility pop
#endif
