#define _GNU_SOURCE
#include "nvtx_clocks.h"

#include "nvtx_counted.h"
#include "writer.h"
#include <sched.h>

// The clocks that the core can read itself.

// For each system clock, this is the latest offset from that clock to the agent's.
static int64_t offsets[CLOCK_BOOTTIME + 1];

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// The offset is kept until the clocks have really moved apart. Otherwise the noise of reading them
// would make ranges overlap that the program gave a common edge.
static struct gs_time_map relate_system_clock(clockid_t clock) {
  enum { NOISE = 2000 };
  int64_t offset = 0, tightest = INT64_MAX;
  for (int i = 0; i < 3; i++) {
    int64_t before = read_clock(clock), ours = (int64_t)gs_monotonic();
    int64_t width = read_clock(clock) - before;
    if (width >= 0 && width < tightest) {
      tightest = width;
      offset = ours - before - width / 2;
    }
  }
  int64_t known = __atomic_load_n(&offsets[clock], __ATOMIC_RELAXED);
  if (known > offset - NOISE && known < offset + NOISE)
    offset = known;
  __atomic_store_n(&offsets[clock], offset, __ATOMIC_RELAXED);
  int64_t now = (int64_t)gs_monotonic();
  return (struct gs_time_map){.ticks = now - offset, .monotonic = now, .slope = 1};
}

// The TSC's rate is measured over the life of the process.
static bool relate_tsc(struct gs_time_map *map) {
  const struct gs_header *h = gs_segment();
  struct gs_clock_pair now = gs_read_clocks();
  if (!h || !gs_uses_tsc || now.tsc <= h->stamp)
    return false;
  double slope = (double)(now.monotonic - h->monotonic) / (double)(now.tsc - h->stamp);
  *map = (struct gs_time_map){(int64_t)now.tsc, (int64_t)now.monotonic, slope, 0};
  return true;
}

static bool relate_predefined(uint64_t clock, struct gs_time_map *map) {
  switch (clock) {
  case GS_NVTX_CLOCK_TOOL:
  case GS_NVTX_CLOCK_MONOTONIC:
  case GS_NVTX_CLOCK_MONOTONIC_COARSE:
  case GS_NVTX_CLOCK_CPP_STEADY:
    *map = (struct gs_time_map){.ticks = gs_clock_lead, .slope = 1};
    return true;
  case GS_NVTX_CLOCK_REALTIME:
  case GS_NVTX_CLOCK_REALTIME_COARSE:
  case GS_NVTX_CLOCK_C_TIMESPEC:
  case GS_NVTX_CLOCK_CPP_SYSTEM:
    *map = relate_system_clock(CLOCK_REALTIME);
    return true;
  case GS_NVTX_CLOCK_MONOTONIC_RAW:
    *map = relate_system_clock(CLOCK_MONOTONIC_RAW);
    return true;
  case GS_NVTX_CLOCK_BOOTTIME:
    *map = relate_system_clock(CLOCK_BOOTTIME);
    return true;
  case GS_NVTX_CLOCK_TSC:
    return relate_tsc(map);
  }
  return false;
}

// The clocks that the program has described.

enum { MAX_CLOCKS = 256 };

static struct clock {
  uint32_t domain_name;
  uint64_t id, scope, type;
  double slope; // as the program has stated it, or 0
  bool has_points;
  struct gs_nvtx_sync_point first, latest; // from this clock to ours
} clocks[MAX_CLOCKS];
static int clock_count;
static bool locked;

// It gives up in the end, since the holder may be the very thread that a signal has interrupted.
static bool lock(void) {
  for (int i = 0; i < 1000; i++) {
    if (!__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
      return true;
    sched_yield();
  }
  return false;
}

static void unlock(void) { __atomic_clear(&locked, __ATOMIC_RELEASE); }

// The functions from here to the hooks need the lock.

// A predefined id also stands for a registered clock of that type. Scope 0 is no scope.
static struct clock *find(uint32_t domain, uint64_t id, uint64_t scope) {
  for (struct clock *c = clocks; c < clocks + clock_count; c++)
    if (c->domain_name == gs_domain_name(domain) &&
        (id ? c->id == id || c->type == id : scope && c->scope == scope))
      return c;
  return NULL;
}

static struct clock *find_or_add(uint32_t domain, uint64_t id) {
  struct clock *c = find(domain, id, 0);
  if (c || !id || clock_count == MAX_CLOCKS)
    return c;
  c = &clocks[clock_count++];
  *c = (struct clock){.domain_name = gs_domain_name(domain), .id = id};
  return c;
}

static double difference(int64_t a, int64_t b) {
  return (double)(int64_t)((uint64_t)a - (uint64_t)b);
}

static bool relate_described(const struct clock *c, struct gs_time_map *map) {
  if (!c)
    return false;
  // A clock of a known type is read directly, unless it has been given another unit.
  if ((!c->slope || c->slope == 1 || c->type == GS_NVTX_CLOCK_TSC) &&
      relate_predefined(c->type, map))
    return true;
  *map = (struct gs_time_map){c->latest.from, c->latest.to, c->slope, 0};
  if (!c->slope && c->latest.from != c->first.from)
    map->slope = difference(c->latest.to, c->first.to) / difference(c->latest.from, c->first.from);
  return c->has_points && map->slope > 0;
}

static bool relate(uint32_t domain, uint64_t id, struct gs_time_map *map) {
  return relate_predefined(id, map) || relate_described(find(domain, id, 0), map);
}

static void add_point(struct clock *c, int64_t ticks, int64_t monotonic) {
  c->latest = (struct gs_nvtx_sync_point){ticks, monotonic};
  if (!c->has_points)
    c->first = c->latest;
  c->has_points = true;
}

// Notes that a clock showed ticks when another showed other_ticks. A tick lasts ratio of the other
// clock's, unless that is 0. Returns false if the other clock is not related to ours.
static bool tie(uint32_t domain, uint64_t id, int64_t ticks, uint64_t other, int64_t other_ticks,
                double ratio) {
  struct gs_time_map map;
  if (!relate(domain, other, &map))
    return false;
  double monotonic = (double)map.monotonic + difference(other_ticks, map.ticks) * map.slope;
  struct clock *c = find_or_add(domain, id);
  if (!c || !(monotonic > -0x1p62 && monotonic < 0x1p62))
    return true;
  add_point(c, ticks, (int64_t)monotonic);
  if (ratio > 0)
    c->slope = ratio * map.slope;
  return true;
}

// Of two clocks, the one that is known better is the reference. That is the one that the core can
// read, else the one that is related already, and else the second.
static void tie_either_way(uint32_t domain, uint64_t from, uint64_t to, struct gs_nvtx_sync_point p,
                           double ratio) {
  struct gs_time_map unused;
  const struct clock *c = find(domain, from, 0);
  bool from_is_readable = relate_predefined(c && c->type ? c->type : from, &unused);
  if (from_is_readable || !tie(domain, from, p.from, to, p.to, ratio))
    tie(domain, to, p.to, from, p.from, ratio > 0 ? 1 / ratio : 0);
}

bool gs_relate_clock(uint32_t domain, uint64_t clock, uint64_t scope, struct gs_time_map *map) {
  if (relate_predefined(clock, map))
    return true;
  *map = (struct gs_time_map){.ticks = gs_clock_lead, .slope = 1, .assumed = true};
  if (!clock && !scope)
    return true;
  if (!lock())
    return false;
  const struct clock *c = find(domain, clock, scope);
  bool related = (!clock && !c) || relate_described(c, map);
  unlock();
  return related;
}

// The hooks.

static int64_t timestamp(void) {
  gs_segment(); // so that a forked child's time does not precede its start
  return read_clock(CLOCK_MONOTONIC);
}

static uint64_t register_clock(gs_handle domain, const struct gs_nvtx_clock *from) {
  if (!from || !lock())
    return 0;
  uint64_t id = gs_chosen_or_new_id(from->id);
  struct clock *c = find_or_add(gs_domain_number(domain), id);
  if (c) {
    c->scope = from->scope;
    c->type = from->type;
    c->slope = from->ticks_per_second > 0 ? 1e9 / (double)from->ticks_per_second : 0;
  }
  unlock();
  return c ? id : 0;
}

static void clock_factor(gs_handle domain, uint64_t from, uint64_t to, double ratio,
                         int64_t from_ticks, int64_t to_ticks) {
  if (!lock())
    return;
  tie_either_way(gs_domain_number(domain), from, to,
                 (struct gs_nvtx_sync_point){from_ticks, to_ticks}, ratio);
  unlock();
}

static void sync_point(gs_handle domain, uint64_t from, uint64_t to, int64_t from_ticks,
                       int64_t to_ticks) {
  clock_factor(domain, from, to, 0, from_ticks, to_ticks);
}

static void sync_points(gs_handle domain, uint64_t from, uint64_t to,
                        const struct gs_nvtx_sync_point *points, size_t count) {
  for (size_t i = 0; points && i < count; i++)
    sync_point(domain, from, to, points[i].from, points[i].to);
}

// A timer is read here and never later, when the program might hold a lock that it takes.
static void timer_with_data(gs_handle domain, uint64_t id, uint64_t flags __attribute__((unused)),
                            int64_t (*read)(void *), void *data) {
  if (!read)
    return;
  int64_t before = timestamp(), ticks = read(data), after = timestamp();
  sync_point(domain, id, GS_NVTX_CLOCK_TOOL, ticks, before + (after - before) / 2);
}

static int64_t read_without_data(void *read) { return ((int64_t (*)(void))read)(); }

static void timer(gs_handle domain, uint64_t id, uint64_t flags, int64_t (*read)(void)) {
  if (read)
    timer_with_data(domain, id, flags, read_without_data, (void *)read);
}

const struct gs_hook gs_clock_hooks[] = {
    GS_HOOK(TIMESTAMP, timestamp),
    GS_HOOK(CLOCK, register_clock),
    GS_HOOK(CLOCK_FACTOR, clock_factor),
    GS_HOOK(SYNC_POINT, sync_point),
    GS_HOOK(SYNC_POINTS, sync_points),
    GS_HOOK(TIMER, timer),
    GS_HOOK(TIMER_WITH_DATA, timer_with_data),
    {0},
};
