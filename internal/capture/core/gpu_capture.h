// Turns the capture of GPU work on and off, as the agent asks and as CUPTI's memory allows.
#ifndef GS_GPU_CAPTURE_H
#define GS_GPU_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// While capture is draining, calls are no longer recorded, but the work of earlier calls is still
// to come.
enum gs_capture { GS_OFF, GS_DRAINING, GS_ON };

// Every launch reads this, so it is inline.
static inline enum gs_capture gs_capture_now(void) {
  extern enum gs_capture gs_private_capture;
  return __atomic_load_n(&gs_private_capture, __ATOMIC_ACQUIRE);
}

// Reports whether CUPTI must be given nothing to record, to bound its memory.
bool gs_capture_is_suspended(void);

// Reports whether the agent wants GPU work to be captured.
bool gs_capture_is_wanted(void);

// Tells the agent that the program has paused or resumed capture. If the buffer is full,
// gs_update_capture does so later.
void gs_report_pause(void);

// Turns capture on or off, as the shared memory says. Once the flusher has started, only it may
// call this. The work of all calls that returned before the time watermark must have been written.
void gs_update_capture(uint64_t watermark);

#pragma GCC visibility pop
#endif
