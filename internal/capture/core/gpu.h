// CUDA capture. gpu.c starts it and turns it on and off, gpu_load.c finds CUPTI, gpu_switches.c
// sets what that reports, gpu_graphs.c knows when graphs may be traced whole, gpu_calls.c records
// calls, gpu_resources.c streams and graphs, gpu_functions.c describes kernels, gpu_buffers.c lends
// CUPTI memory, gpu_flusher.c gets it back in time, gpu_exits.c does so before the process ends,
// and gpu_records.c copies out what the GPU did.
#ifndef GS_GPU_H
#define GS_GPU_H

#include "cupti_abi.h"
#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define GS_MEMBER(name, parameters) int(*name) parameters;
extern struct gs_cupti_api {
  GS_CUPTI_FUNCTIONS(GS_MEMBER)
  GS_CUPTI_EXTRAS(GS_MEMBER) // each returns GS_CUPTI_NOT_SUPPORTED if CUPTI lacks it
  GS_CUPTI_RECENT(GS_MEMBER)
} gs_cupti;
extern struct gs_driver_api {
  GS_DRIVER_FUNCTIONS(GS_MEMBER) // each NULL if the driver lacks it
  GS_DRIVER_RECENT(GS_MEMBER)
} gs_driver;
#undef GS_MEMBER

extern uint32_t gs_cupti_version;

// gpu.c

// Starts capture, unless it has started. If it cannot, it tells the user why. chosen is the only
// CUPTI to try, and folders are where else to look, one a line. Each may be NULL or empty.
void gs_gpu_start(const char *chosen, const char *folders, uint32_t options);

// This option says that the agent is in this process, and so does not start together with CUDA.
enum { GS_IN_PROCESS = 1 << 16 };

extern uint32_t gs_gpu_options; // a sum of enum gs_option, and that

// While it drains, calls are no longer recorded, but the work of earlier ones is still to come.
extern enum gs_capture { GS_OFF, GS_DRAINING, GS_ON } gs_capture;

static inline enum gs_capture gs_capture_now(void) {
  return __atomic_load_n(&gs_capture, __ATOMIC_ACQUIRE);
}

// Reports whether capture is wanted, but has stopped to bound CUPTI's memory.
bool gs_capture_is_starved(void);

// Tells the user, once, if a call's result is not 0, and reports whether it is.
bool gs_succeeds(int result, const char *call);

extern void *gs_subscriber;

// CUPTI's clock is the monotonic one plus this. So it passes for the calendar, as a guest expects.
extern uint64_t gs_cupti_epoch;
uint64_t gs_cupti_time(void);

// Turns capture on or off, as the shared memory says. Only the flusher may call it.
void gs_gpu_obey(void);

// Gives CUPTI's context << 32 | stream for the handle of a default stream, and false for any
// other. No callback announces the default streams, and no other handle is safe to pass on.
bool gs_default_stream_id(uint64_t handle, uint64_t *id);

// gpu_flusher.c

int gs_start_flusher(void);
bool gs_gpu_running(void);

// Returns a time such that the work of all calls that returned before it has been written.
uint64_t gs_gpu_watermark(void);

// Each of these has the flusher obey, and waits for that a few seconds at most.
void gs_gpu_review(void);
// CUPTI also gives up the records of finished work, as far as the oldest work that still runs.
void gs_gpu_flush(void);
// CUPTI gives up all its records. Work that is running loses its times.
void gs_gpu_drain(void);
// This is gs_gpu_drain for a caller that may be a signal handler, which waits less long.
void gs_gpu_drain_to_leave(void);
// CUPTI gives up all its records, once running work has had a second in which to finish.
void gs_gpu_drain_patiently(void);

// gpu_exits.c

// Sees to it that finished work is delivered, however the process ends, unless a signal kills it.
void gs_watch_exits(void);

// This is true of a process whose exit cannot be seen, which must then call gs_after_wait whenever
// it may have learnt that work has finished.
extern bool gs_exits_unseen;
void gs_after_wait(void);

// gpu_switches.c

enum gs_user { GS_US = 1, GS_GUEST = 2 };
enum { GS_DOMAINS = 8, GS_MAX_CALLBACKS = 2048, GS_MAX_KINDS = 128 };

// These return CUPTI's result.
int gs_want_callback(enum gs_user user, uint32_t domain, uint32_t id, bool on);
int gs_want_kind(enum gs_user user, uint32_t kind, bool on);

// Notes that the guest has turned a kind on by other means.
void gs_guest_has_kind(uint32_t kind);

// Turns the records of all work but kernels on or off. Reports whether CUPTI accepted any of them.
bool gs_want_transfers(bool on);

// Each turns on a kind of record that few programs need. Only the first call does anything.
void gs_watch_migrations(void);
void gs_watch_decompression(void);

// Turns whole graphs' records on or off, if gs_graphs_may_be_whole has changed its answer.
void gs_review_whole_graphs(void);

extern uint8_t gs_callbacks[GS_DOMAINS][GS_MAX_CALLBACKS];

static inline uint8_t gs_callback_users(uint32_t domain, uint32_t id) {
  return domain < GS_DOMAINS && id < GS_MAX_CALLBACKS
             ? __atomic_load_n(&gs_callbacks[domain][id], __ATOMIC_RELAXED)
             : 0;
}

// gpu_graphs.c

// A launch crashes if whole graphs' records are on, and were off when its graph was instantiated.
// So this is false while such a graph may exist.
bool gs_graphs_may_be_whole(void);

// Call this with true once those records are on, and with false before they go off.
void gs_set_graphs_whole(bool whole);

// Call this if graphs may have been instantiated before CUPTI was attached.
void gs_graphs_are_unknown(void);

// These follow the driver's calls. executable is NULL if instantiating failed.
void gs_on_instantiating(void);
void gs_on_instantiated(void *executable);
void gs_on_executable_destroyed(void *executable);

// gpu_load.c

// Loads the driver, and reports whether it is a real one. If not, it tells the user.
bool gs_find_driver(void);

bool gs_driver_has(const char *function);

// Returns the best CUPTI that accepts callback as its subscriber, or NULL if none does.
void *gs_cupti_subscribe(gs_cupti_callback *callback, const char *chosen, const char *folders);

// gpu_calls.c

gs_cupti_callback gs_on_callback;
void gs_watch_calls(void);

// gpu_resources.c

void gs_watch_resources(void);
void gs_on_resource(uint32_t id, const struct gs_cupti_resource *resource);
void gs_on_graph_update(void *executable, void *graph);

// gpu_functions.c

// Returns the string id of the name that CUPTI gives for a launched function.
uint32_t gs_function_name(void *function, const char *symbol);

// Returns the string id of a launched function's parameter sizes, or 0 if they are not to be had.
uint32_t gs_param_sizes(void *function);

// Call this when a module is unloaded, since its functions' handles may be given out again.
void gs_forget_functions(void);

// gpu_buffers.c

gs_cupti_request gs_lend_buffer;

// A loan is a buffer that one thread has open for reading.
struct gs_loan {
  uint8_t *buffer;
  size_t size;
  uint64_t time; // when it was lent, or 0 if that is not known
  size_t read;   // records, so far
  struct slot *slot;
};

// Opens a buffer that CUPTI has completed, which must then be taken back.
struct gs_loan gs_open_completed(uint8_t *buffer);
void gs_take_back(struct gs_loan loan, size_t valid);

// Opens the oldest buffer that CUPTI still has, if it was lent before that time. It must be closed.
bool gs_open_oldest(struct gs_loan *loan, uint64_t before);
void gs_close_loan(struct gs_loan loan);

// Call this after each flush.
void gs_review_buffers(void);

// Reports whether CUPTI keeps so much for a kernel that does not end that it must be given no more.
bool gs_buffers_are_held_back(void);

// This flag marks a flush that the program has asked for.
enum { GS_FLUSH_ASKED_FOR = 1 << 30 };

// Has CUPTI give buffers back, and returns its result.
int gs_flush_buffers(uint32_t flags);

// Like a forced flush, but it first gives running work a second in which to finish.
int gs_flush_patiently(void);

// Reports whether a forced flush is under way.
bool gs_flush_is_forced(void);

// Returns when the oldest buffer that CUPTI still has was lent, or UINT64_MAX.
uint64_t gs_oldest_loan(void);

// gpu_records.c

gs_cupti_complete gs_on_buffer;

static inline bool gs_is_our_kind(uint32_t kind) {
  const uint64_t ours = 1ULL << GS_ACTIVITY_KERNEL | 1ULL << GS_ACTIVITY_MEMCPY |
                        1ULL << GS_ACTIVITY_MEMSET | 1ULL << GS_ACTIVITY_PEER_COPY |
                        1ULL << GS_ACTIVITY_GRAPH | 1ULL << GS_ACTIVITY_JIT |
                        1ULL << GS_ACTIVITY_MIGRATION | 1ULL << GS_ACTIVITY_DECOMPRESSION;
  return kind < 64 && ours >> kind & 1;
}

// This is for those kinds. It returns 0 for work that no call launched.
uint32_t gs_correlation_of(const void *record, uint32_t kind);

// Returns a bit for each 64-bit word of a record that is a time, in any release that has that word.
uint32_t gs_times_in(uint32_t kind);

// Call this before capture is starved, and again when it no longer is.
void gs_note_starvation(bool begins);

// Reports whether a forced flush has left CUPTI leaking, and it has leaked as much as it may.
bool gs_cupti_has_leaked(void);

// Call this after a flush. One unfinished kernel holds back a whole buffer, but the work before it
// there is complete, and would otherwise be suspected of the hang. A buffer that was lent after
// that time is left alone.
void gs_read_ahead(uint64_t lent_before);

// Records each device's identity. It fails until the driver has finished initialising.
bool gs_describe_devices(void);

#pragma GCC visibility pop
#endif
