// Sets which callbacks and which kinds of record CUPTI makes. These switches have two users: the
// core and the guest, which is the program's own profiler.
#ifndef GS_GPU_SWITCHES_H
#define GS_GPU_SWITCHES_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// GS_BESIDE_GUEST stands for the core where it wants a kind of record only because the guest has
// another.
enum gs_user { GS_US = 1, GS_GUEST = 2, GS_BESIDE_GUEST = 8 };
enum { GS_DOMAINS = 8, GS_MAX_CALLBACKS = 2048, GS_MAX_KINDS = 128 };

// Each notes whether a user wants a switch on, sets the switch if need be, and returns CUPTI's
// result.
int gs_want_callback(enum gs_user user, uint32_t domain, uint32_t id, bool on);
int gs_want_kind(enum gs_user user, uint32_t kind, bool on);

// Notes that the guest has turned a kind on by other means.
void gs_guest_has_kind(uint32_t kind);

// Turns the records of kernels, copies, memsets and graphs on or off. Reports whether CUPTI
// accepted that for kernels. No graph may be launched meanwhile.
bool gs_want_work(bool on);

// Turns the guest's records of kernels on or off, and returns CUPTI's result. Those of copies and
// memsets go with them, as in gs_want_work. No graph should be launched meanwhile.
int gs_want_guest_kernels(bool on);

// Each turns on a kind of record that few programs need. Only the first call does anything.
void gs_watch_migrations(void);
void gs_watch_decompression(void);

// Reports whether the options ask for whole graphs' records, and this CUPTI can give them.
bool gs_uses_whole_graphs(void);

// Reports whether kernel records are on, for the library or for the guest.
bool gs_kernels_are_recorded(void);

// Reports whether the guest wants kernels' records. Whole graphs would hide their nodes from it.
bool gs_guest_needs_nodes(void);

// Turns whole graphs' records on or off, if the answers of gpu_graphs.h have changed. It returns
// false if another thread is switching them, and has yet to finish.
bool gs_review_whole_graphs(void);

// Returns a value that changes whenever whole graphs' records go on or off. It has the bit
// GS_SWITCHING while they do.
enum { GS_SWITCHING = 1 };
uint32_t gs_graph_switches(void);

// Returns a value that has the bit of each enum gs_user that wants a callback. Every callback reads
// this, so it is inline.
static inline uint8_t gs_callback_users(uint32_t domain, uint32_t id) {
  extern uint8_t gs_private_callbacks[GS_DOMAINS][GS_MAX_CALLBACKS];
  return domain < GS_DOMAINS && id < GS_MAX_CALLBACKS
             ? __atomic_load_n(&gs_private_callbacks[domain][id], __ATOMIC_RELAXED)
             : 0;
}

#pragma GCC visibility pop
#endif
