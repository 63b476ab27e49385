// The data of NVTX's payload extension. It is copied as it is, and the agent decodes it.
#ifndef GS_PAYLOAD_H
#define GS_PAYLOAD_H

#include "nvtx_abi.h"
#include "text.h"

#pragma GCC visibility push(hidden)

// The tail of a record with GS_HAS_PAYLOADS.
struct gs_payloads {
  uint8_t bytes[GS_MAX_PAYLOADS];
  size_t size;
  bool cut;               // whole payloads were left out
  struct gs_text message; // what a payload points to as the event's message, if any does
};

void gs_copy_payloads(struct gs_payloads *to, uint32_t domain, const struct gs_nvtx_payload *from,
                      size_t count);

// Returns the event's message if a payload has it, in a fixed place and as narrow text.
struct gs_text gs_payloads_message(uint32_t domain, const struct gs_nvtx_payload *from,
                                   size_t count);

// Returns NVTX's id for the clock of the payloads' timestamps.
uint64_t gs_payloads_clock(uint32_t domain, const struct gs_nvtx_payload *from, size_t count);

#pragma GCC visibility pop
#endif
