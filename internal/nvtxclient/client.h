// The program's side of NVTX, which NVIDIA's headers would supply: tables that a tool fills with
// its functions, and calls through them. Strings come with a length, as Go has them.
#ifndef GS_CLIENT_H
#define GS_CLIENT_H

#include <stddef.h>
#include <stdint.h>

enum gs_client_tool { GS_CLIENT_NO_TOOL, GS_CLIENT_OTHER_TOOL, GS_CLIENT_GPUSPAN };

// These attach a tool, by the path of its library or by its entry point.
enum gs_client_tool gs_client_load(const char *path);
enum gs_client_tool gs_client_attach(void *initialize);

enum gs_client_call { GS_CLIENT_MARK, GS_CLIENT_START, GS_CLIENT_PUSH, GS_CLIENT_ENTER };

struct gs_client_event {
  uintptr_t domain, string; // a registered string stands for the text
  uint64_t payload;
  uint32_t payload_type, category, color_type, color;
};

struct gs_client_ids {
  uint8_t trace[16], span[8], parent[8];
  uint32_t sampled;
};

// GS_CLIENT_ENTER is a push that only gs_client_leave can pop. A push returns whether it was
// made, and a start the range's id. ids may be NULL.
uint64_t gs_client_begin(enum gs_client_call call, const struct gs_client_event *event,
                         const char *text, size_t length, const struct gs_client_ids *ids,
                         const char *state, size_t state_length);
void gs_client_end(uintptr_t domain, uint64_t id);

// Each returns the number of ranges that it popped, all of them pushed here on this thread.
int gs_client_pop(uintptr_t domain);
int gs_client_leave(void);

enum gs_client_subject {
  GS_CLIENT_DOMAIN,
  GS_CLIENT_STRING,
  GS_CLIENT_CATEGORY,
  GS_CLIENT_THREAD,
  GS_CLIENT_DEVICE,
  GS_CLIENT_STREAM,
};

// Returns the handle of a domain or string.
uintptr_t gs_client_name(enum gs_client_subject subject, uintptr_t domain, uintptr_t id,
                         const char *name);

// Only for GS_CLIENT_GPUSPAN.
void gs_client_flush(void);

// Calls a function of the CUDA driver that has no parameters. Returns 0 if no driver is loaded.
int gs_client_call_driver(const char *function);

#endif
