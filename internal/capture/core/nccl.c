#define _GNU_SOURCE
#include "nccl.h"

#include "names.h"
#include "schema.h"

enum { CHANNELS = 1 << 14, MAX_PROBES = 64 };

// A channel is a communicator's collectives, or its sends to one peer, or its receives from one.
// Entries are never removed. A channel that finds no room stays without numbers.
static struct channel {
  uint64_t key, calls;
} channels[CHANNELS];

// The payload of a send or a receive. That of a collective begins with the communicator too.
struct call {
  uint64_t communicator, bytes;
  int32_t peer;
};

static const char *const collectives[] = {
    "ncclAllReduce", "ncclAllGather", "ncclReduceScatter", "ncclBroadcast",
    "ncclReduce",    "ncclAlltoAll",  "ncclGather",        "ncclScatter",
};

static bool begins_with(struct gs_text text, const char *prefix) {
  return text.length >= strlen(prefix) && !memcmp(text.bytes, prefix, strlen(prefix));
}

static bool equals(struct gs_text text, const char *s) {
  return text.length == strlen(s) && begins_with(text, s);
}

// Returns the name of a range in NCCL's domain. For any other range it returns no text.
static struct gs_text function_of(uint32_t domain, const struct gs_nvtx_attributes *a) {
  if (!a || a->size < sizeof *a || !equals(gs_interned(gs_domain_name(domain)), "NCCL"))
    return gs_narrow_text(NULL, 0);
  if (a->message_type == GS_NVTX_REGISTERED)
    return gs_interned((uintptr_t)a->message);
  return gs_narrow_text(a->message_type == GS_NVTX_ASCII ? a->message : NULL, GS_MAX_MESSAGE);
}

static bool is_collective(struct gs_text function) {
  for (size_t i = 0; i < sizeof collectives / sizeof *collectives; i++)
    if (equals(function, collectives[i]))
      return true;
  return false;
}

static bool has_entry(uint32_t type, uint32_t index, const char *name, size_t offset) {
  struct gs_schema_entry e = gs_entry_of(type, index);
  return e.offset == offset && equals(gs_interned(e.name), name);
}

// Returns the key of a call's channel, or 0 if the range is no such call or names no communicator.
static uint64_t key_of(struct gs_text function, uint32_t domain,
                       const struct gs_nvtx_attributes *a) {
  const struct gs_nvtx_payload *p = (const void *)(uintptr_t)a->payload;
  uint64_t direction = equals(function, "ncclSend") ? 1 : equals(function, "ncclRecv") ? 2 : 0;
  if ((!direction && !is_collective(function)) || a->payload_type != GS_NVTX_PAYLOAD_SCHEMAS ||
      a->reserved < 1 || !p || !p->data || p->size == SIZE_MAX)
    return 0;
  struct call call = {0};
  size_t peer = offsetof(struct call, peer);
  size_t size = direction ? peer + sizeof call.peer : sizeof call.communicator;
  uint32_t type = gs_resolve_type(domain, p->schema);
  if (p->size < size || !has_entry(type, 0, "NCCL communicator ID", 0) ||
      (direction && !has_entry(type, 2, "Peer rank", peer)))
    return 0;
  memcpy(&call, p->data, size);
  // A communicator's id is a hash, so two keys are equal only by a chance of 1 in 2^64.
  return call.communicator + (direction << 32 | (uint32_t)call.peer) * 0x9E3779B97F4A7C15u;
}

// Returns the call's number, from 1, or 0 if it has none.
static uint64_t count(uint64_t key) {
  for (uint64_t i = 0; key && i < MAX_PROBES; i++) {
    struct channel *c = &channels[((key ^ key >> 32) + i) % CHANNELS];
    uint64_t found = 0;
    if (__atomic_compare_exchange_n(&c->key, &found, key, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED) ||
        found == key)
      return __atomic_add_fetch(&c->calls, 1, __ATOMIC_RELAXED);
  }
  return 0;
}

void gs_number_nccl_call(struct gs_annotation *to, uint32_t domain,
                         const struct gs_nvtx_attributes *from) {
  struct gs_text function = function_of(domain, from);
  uint64_t number = function.length ? count(key_of(function, domain, from)) : 0;
  if (number) {
    to->payload_type = GS_NVTX_FIRST_SCALAR; // a uint64_t
    to->payload = number;
  }
}

bool gs_nccl_during_pause(uint32_t domain, const struct gs_nvtx_attributes *from) {
  struct gs_text function = function_of(domain, from);
  if (function.length)
    count(key_of(function, domain, from));
  return begins_with(function, "ncclCommInit");
}
