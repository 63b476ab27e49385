#define _GNU_SOURCE
#include "nvtx_deferred.h"

#include "nvtx_clocks.h"
#include "nvtx_counted.h"
#include "payload.h"
#include "schema.h"
#include "writer.h"

static void write_deferred(uint32_t domain, const struct gs_time_map *map,
                           const struct gs_nvtx_payload *data, size_t count) {
  struct {
    struct gs_time_map map;
    struct gs_payloads payloads;
  } tail;
  tail.map = *map;
  gs_copy_payloads(&tail.payloads, domain, data, count);
  struct gs_annotation a = {.head = {.kind = GS_DEFERRED,
                                     .flags = GS_HAS_PAYLOADS | (tail.payloads.cut ? GS_CUT : 0),
                                     .arg = gs_domain_name(domain)}};
  gs_write_extended(gs_thread(), a, tail.payloads.message, &tail,
                    sizeof tail.map + tail.payloads.size, GS_LOST_RANGES);
}

static void submit(gs_handle domain, const struct gs_nvtx_payload *data, size_t count) {
  if (gs_paused())
    return;
  uint32_t d = gs_domain_number(domain);
  struct gs_time_map map;
  if (gs_relate_clock(d, gs_payloads_clock(d, data, count), 0, &map))
    write_deferred(d, &map, data, count);
  else
    gs_count_unsupported(1);
}

static void submit_batch(gs_handle domain, const struct gs_nvtx_event_batch *batch) {
  if (!batch || !batch->events || !batch->size || gs_paused())
    return;
  uint32_t d = gs_domain_number(domain);
  struct gs_schema schema = gs_schema_of(gs_resolve_type(d, batch->schema));
  if (!schema.size || batch->size == SIZE_MAX || batch->size % schema.size) {
    gs_count_unsupported(1); // the number of its events is unknown
    return;
  }
  struct gs_time_map map;
  if (!gs_relate_clock(d, schema.clock, batch->scope, &map)) {
    gs_count_unsupported(batch->size / schema.size);
    return;
  }
  for (size_t at = 0; at < batch->size; at += schema.size) {
    struct gs_nvtx_payload event = {batch->schema, schema.size, (const char *)batch->events + at};
    write_deferred(d, &map, &event, 1);
  }
}

static uint64_t register_scope(gs_handle domain __attribute__((unused)),
                               const struct gs_nvtx_scope *s) {
  return s ? gs_chosen_or_new_id(s->size >= sizeof *s ? s->id : 0) : 0;
}

const struct gs_hook gs_deferred_hooks[] = {
    GS_HOOK(SUBMIT, submit),
    GS_HOOK(SUBMIT_BATCH, submit_batch),
    GS_HOOK(SCOPE, register_scope),
    {0},
};
