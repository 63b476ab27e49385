#define _GNU_SOURCE
#include "gpu_records.h"

#include "gpu_attachment.h"
#include "gpu_functions.h"
#include "gpu_switches.h"
#include "writer.h"

uint32_t gs_times_in(uint32_t kind) {
#define TIMES(of, offset, count, ...) | (kind == of ? ((1u << count) - 1) << offset / 8 : 0)
  return 0 GS_CUPTI_TIMES(TIMES) GS_CUPTI_RECENT_TIMES(TIMES);
}

// CUPTI can be left unable to reuse its memory. Each later record then costs 40 bytes on the host,
// and as much on the GPU.
enum { MAX_LEAKING_RECORDS = (64 << 20) / 40 };
static enum gs_leak leaking;
static uint64_t leaking_records;

void gs_note_leak(enum gs_leak cause) { __atomic_store_n(&leaking, cause, __ATOMIC_RELAXED); }

void gs_count_leaked_records(size_t records) {
  if (__atomic_load_n(&leaking, __ATOMIC_RELAXED))
    __atomic_fetch_add(&leaking_records, records, __ATOMIC_RELAXED);
}

enum gs_leak gs_cupti_has_leaked(void) {
  bool too_much = __atomic_load_n(&leaking_records, __ATOMIC_RELAXED) > MAX_LEAKING_RECORDS;
  return too_much ? __atomic_load_n(&leaking, __ATOMIC_RELAXED) : 0;
}

// This is the latest suspension, on CUPTI's clock. During it, records were off while earlier
// records had yet to come.
static uint64_t suspended_from, suspended_until;

void gs_note_suspension(bool begins) {
  uint64_t now = gs_cupti_time();
  if (begins)
    __atomic_store_n(&suspended_from, now, __ATOMIC_RELAXED);
  __atomic_store_n(&suspended_until, begins ? UINT64_MAX : now, __ATOMIC_RELEASE);
}

// While records are off, a graph's launches overwrite the times of its last recorded launch.
static bool may_be_overwritten(const struct gs_work *work) {
  return work->graph && work->start < __atomic_load_n(&suspended_until, __ATOMIC_ACQUIRE) &&
         work->end > __atomic_load_n(&suspended_from, __ATOMIC_RELAXED);
}

static void write_work(struct gs_thread *t, enum gs_kind kind, uint32_t correlation,
                       const struct gs_work *work) {
  if (may_be_overwritten(work)) {
    gs_lose(GS_LOST_TO_CUPTI_MEMORY, 1);
    return;
  }
  struct gs_work *r = gs_reserve(t, sizeof *r, kind == GS_JIT ? GS_LOST_DETAIL : GS_LOST_WORK);
  if (r) {
    *r = *work;
    r->start = work->start ? work->start - gs_attachment()->cupti_clock_lead : 0;
    r->end = work->end ? work->end - gs_attachment()->cupti_clock_lead : 0;
    gs_commit(t, kind, 0, sizeof *r, correlation);
  }
}

static void write_kernel(struct gs_thread *t, const struct gs_cupti_kernel *k) {
  struct gs_work w = {
      .start = k->start,
      .end = k->end,
      .bytes = (uint64_t)k->static_shared + k->dynamic_shared,
      .node = k->node,
      .graph = k->graph,
      .device = k->device,
      .context = k->context,
      .stream = k->stream,
      // Names are interned by content, because the same pointer may mean another kernel once a
      // module has been unloaded.
      .name = gs_intern_name(gs_narrow_text(k->name, GS_MAX_KERNEL_NAME)),
      .registers = k->registers,
      .carveout = k->prefers_carveout || k->cache_config & 0xF ? (uint16_t)(k->carveout >> 10) : 0,
  };
  w.local = gs_local_memory_of(w.name, w.registers);
  memcpy(w.grid, k->grid, sizeof w.grid);
  memcpy(w.block, k->block, sizeof w.block);
  write_work(t, GS_KERNEL, k->correlation, &w);
}

static struct gs_work work_of(const struct gs_cupti_transfer *c, uint32_t graph, uint64_t node) {
  struct gs_work w = {
      .start = c->start,
      .end = c->end,
      .bytes = c->bytes,
      .node = node,
      .graph = graph,
      .device = c->device,
      .context = c->context,
      .stream = c->stream,
  };
  if (c->kind != GS_ACTIVITY_MEMSET) {
    w.copy_kind = c->copy_kind;
    w.source = c->source;
    w.destination = c->destination;
  }
  return w;
}

static void write_local(struct gs_thread *t, enum gs_kind kind,
                        const struct gs_cupti_local_transfer *c) {
  struct gs_work w = work_of(&c->transfer, c->graph, c->node);
  if (kind == GS_MEMCPY && gs_cupti_version() >= GS_CUPTI_12_8 && c->copies > 1)
    w.name = (uint32_t)c->copies;
  write_work(t, kind, c->transfer.correlation, &w);
}

static void write_peer_copy(struct gs_thread *t, const struct gs_cupti_peer_copy *c) {
  struct gs_work w = work_of(&c->transfer, c->graph, c->node);
  write_work(t, GS_MEMCPY, c->correlation, &w);
}

static void write_migration(struct gs_thread *t, const struct gs_cupti_migration *m) {
  struct gs_work w = {
      .start = m->start,
      .end = m->end,
      .bytes = m->bytes,
      .device = m->counter == GS_COUNTER_TO_HOST ? m->source : m->destination,
      .stream = GS_NO_STREAM_ID,
      .source = GS_MEMORY_MANAGED,
      .destination = GS_MEMORY_MANAGED,
  };
  if (m->counter == GS_COUNTER_TO_DEVICE)
    w.copy_kind = GS_COPY_TO_DEVICE;
  else if (m->counter == GS_COUNTER_TO_HOST)
    w.copy_kind = GS_COPY_TO_HOST;
  else if (m->counter == GS_COUNTER_TO_PEER)
    w.copy_kind = GS_COPY_TO_PEER;
  else
    return; // a guest's counter, of something other than transfers
  if (m->cause == GS_CAUSE_USER)
    w.migration = GS_MIGRATED_ON_REQUEST;
  else if (m->cause == GS_CAUSE_FAULT || m->cause == GS_CAUSE_NEAR_FAULT)
    w.migration = GS_MIGRATED_ON_FAULT;
  else
    w.migration = GS_MIGRATED_BY_DRIVER;
  write_work(t, GS_MEMCPY, 0, &w);
}

static void write_decompression(struct gs_thread *t, const struct gs_cupti_decompression *d) {
  struct gs_work w = {
      .start = d->start,
      .end = d->end,
      .bytes = d->bytes,
      .device = d->device,
      .context = d->context,
      .stream = d->stream,
      .name = d->operations > 1 ? d->operations : 0,
      .copy_kind = GS_COPY_DECOMPRESS,
      .source = GS_MEMORY_DEVICE,
      .destination = GS_MEMORY_DEVICE,
  };
  write_work(t, GS_MEMCPY, d->correlation, &w);
}

static void write_graph_run(struct gs_thread *t, const struct gs_cupti_graph_run *g) {
  struct gs_work w = {
      .start = g->start,
      .end = g->end,
      .graph = g->graph,
      .device = g->device,
      .context = g->context,
      .stream = g->stream,
  };
  write_work(t, GS_GRAPH, g->correlation, &w);
}

static void write_jit(struct gs_thread *t, const struct gs_cupti_jit *j) {
  if (j->operation == GS_JIT_COMPILE)
    write_work(t, GS_JIT, j->correlation, &(struct gs_work){.start = j->start, .end = j->end});
}

static void write_record(struct gs_thread *t, const void *record) {
  switch (*(const uint32_t *)record) {
  case GS_ACTIVITY_KERNEL:
    write_kernel(t, record);
    break;
  case GS_ACTIVITY_MEMCPY:
    write_local(t, GS_MEMCPY, record);
    break;
  case GS_ACTIVITY_PEER_COPY:
    write_peer_copy(t, record);
    break;
  case GS_ACTIVITY_MEMSET:
    write_local(t, GS_MEMSET, record);
    break;
  case GS_ACTIVITY_GRAPH:
    write_graph_run(t, record);
    break;
  case GS_ACTIVITY_JIT:
    write_jit(t, record);
    break;
  case GS_ACTIVITY_MIGRATION:
    write_migration(t, record);
    break;
  case GS_ACTIVITY_DECOMPRESSION:
    write_decompression(t, record);
    break;
  }
}

uint32_t gs_correlation_of(const void *record, uint32_t kind) {
  switch (kind) {
  case GS_ACTIVITY_KERNEL:
    return ((const struct gs_cupti_kernel *)record)->correlation;
  case GS_ACTIVITY_PEER_COPY:
    return ((const struct gs_cupti_peer_copy *)record)->correlation;
  case GS_ACTIVITY_GRAPH:
    return ((const struct gs_cupti_graph_run *)record)->correlation;
  case GS_ACTIVITY_JIT:
    return ((const struct gs_cupti_jit *)record)->correlation;
  case GS_ACTIVITY_DECOMPRESSION:
    return ((const struct gs_cupti_decompression *)record)->correlation;
  case GS_ACTIVITY_MIGRATION:
    return 0;
  }
  return ((const struct gs_cupti_transfer *)record)->correlation;
}

static bool is_finished(const void *record) {
  uint32_t kind = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
  // CUPTI writes a migration only once it is over, and a guest's counters may have no end.
  if (!gs_is_our_kind(kind) || kind == GS_ACTIVITY_MIGRATION)
    return kind < GS_MAX_KINDS;
  const uint64_t *time = (const uint64_t *)record + __builtin_ctz(gs_times_in(kind));
  return time[0] > gs_attachment()->cupti_clock_lead && time[1] >= time[0];
}

// Record sizes differ between releases, so only CUPTI can step through them. It stops at one that
// is incomplete.
void gs_read_records(struct gs_loan *loan, size_t valid, bool completed) {
  struct gs_thread *t = gs_thread();
  bool may_start_leak = completed && gs_cupti_version() < GS_CUPTI_13_2 && gs_flush_is_forced();
  void *record = NULL;
  for (size_t n = 0; valid && gs_cupti()->ActivityGetNextRecord(loan->buffer, valid, &record) == 0;
       n++) {
    if (n < loan->read)
      continue;
    if (!completed && !is_finished(record))
      return;
    if (may_start_leak && *(const uint32_t *)record != GS_ACTIVITY_JIT && !is_finished(record))
      gs_note_leak(GS_SINCE_FLUSH);
    write_record(t, record);
    loan->read++;
  }
}
