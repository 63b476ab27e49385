// Submits ranges and marks afterwards. It prints each one that must be shown, with the times that
// it should have on CLOCK_MONOTONIC.
#include <assert.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <nvtx3/nvToolsExtSync.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FLAG(f) NVTX_PAYLOAD_ENTRY_FLAG_##f
#define FIELD(f) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##f
#define CLOCK(c) NVTX_TIMESTAMP_TYPE_##c

struct event {
  int64_t begin, end;
  char message[16];
  int32_t number;
};

static nvtxDomainHandle_t domain;
static int64_t begin, end;

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Reads two clocks at one instant, as nearly as can be done, and returns their difference.
static int64_t ahead_of_monotonic(clockid_t clock) {
  for (;;) {
    int64_t before = read_clock(CLOCK_MONOTONIC), other = read_clock(clock);
    if (read_clock(CLOCK_MONOTONIC) - before < 10000)
      return other - before;
  }
}

// The schema of struct event, whose size is left to the tool.
static uint64_t schema(uint64_t clock, uint64_t first, uint64_t second) {
  nvtxSemanticsTime_t time = {{sizeof time, NVTX_SEMANTIC_ID_TIME_V1, 1}, clock};
  const nvtxSemanticsHeader_t *semantics = clock ? &time.header : NULL;
  nvtxPayloadSchemaEntry_t entries[] = {
      {first, NVTX_PAYLOAD_ENTRY_TYPE_INT64, "begin", .semantics = semantics},
      {second, NVTX_PAYLOAD_ENTRY_TYPE_INT64, "end", .semantics = semantics},
      {FLAG(EVENT_MESSAGE), NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "message", NULL, 16},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT32, "number"}};
  nvtxPayloadSchemaAttr_t a = {.fieldMask = FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES),
                               .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                               .entries = entries,
                               .numEntries = 4};
  return nvtxPayloadSchemaRegister(domain, &a);
}

static uint64_t range_schema(uint64_t clock) {
  return schema(clock, FLAG(TIMESTAMP) | FLAG(RANGE_BEGIN), FLAG(TIMESTAMP) | FLAG(RANGE_END));
}

static void submit(const char *message, uint64_t id, int64_t from, int64_t to) {
  struct event e = {from, to, "", 7};
  strcpy(e.message, message);
  nvtxEventSubmit(domain, &(nvtxPayloadData_t){id, sizeof e, &e}, 1);
}

static void expect(const char *message, int64_t from, int64_t to) {
  printf("%s %lld %lld\n", message, (long long)from, (long long)to);
}

// Submits the range from begin to end, on a clock that is ahead by so many of its ticks.
static void on_clock(const char *message, uint64_t clock, int64_t tick, int64_t ahead) {
  submit(message, range_schema(clock), begin / tick + ahead, end / tick + ahead);
  expect(message, begin, end);
}

static uint64_t new_clock(nvtxTimeDomainAttr_t a) {
  uint64_t id = nvtxTimeDomainRegister(domain, &a);
  assert(id);
  return id;
}

static int64_t microseconds(void) { return read_clock(CLOCK_MONOTONIC) / 1000 + 5000000; }

static void shown(void) {
  on_clock("unspecified", 0, 1, 0);
  on_clock("tool", CLOCK(TOOL_PROVIDED), 1, 0);
  on_clock("realtime", CLOCK(CPU_CLOCK_GETTIME_REALTIME), 1, ahead_of_monotonic(CLOCK_REALTIME));
  on_clock("registered", new_clock((nvtxTimeDomainAttr_t){0, CLOCK(CPU_CLOCK_GETTIME_BOOTTIME)}), 1,
           ahead_of_monotonic(CLOCK_BOOTTIME));

  uint64_t synced = new_clock((nvtxTimeDomainAttr_t){0});
  nvtxTimeSyncPoint(domain, synced, CLOCK(TOOL_PROVIDED), begin / 10 - 77, begin);
  nvtxTimeSyncPoint(domain, CLOCK(TOOL_PROVIDED), synced, end + 1000000, end / 10 + 100000 - 77);
  on_clock("synced", synced, 10, -77);

  uint64_t chained = new_clock((nvtxTimeDomainAttr_t){.timeDomainId = 1 << 24});
  nvtxTimestampConversionFactor(domain, chained, synced, 10, begin / 100 + 3, begin / 10 - 77);
  on_clock("chained", 1 << 24, 100, 3);

  uint64_t timer = new_clock((nvtxTimeDomainAttr_t){.timerResolution = 1000000});
  nvtxTimerSource(domain, timer, 0, microseconds);
  on_clock("timer", timer, 1000, 5000000);

  submit("mark", schema(0, FLAG(TIMESTAMP) | FLAG(MARK), FLAG(HIDE)), begin, 0);
  expect("mark", begin, begin);

  // The batch's clock is that of its scope.
  uint64_t scope = nvtxScopeRegister(domain, &(nvtxScopeAttr_t){sizeof(nvtxScopeAttr_t), "nic"});
  new_clock((nvtxTimeDomainAttr_t){scope, CLOCK(CPU_CLOCK_GETTIME_REALTIME)});
  int64_t ahead = ahead_of_monotonic(CLOCK_REALTIME);
  static struct event batch[1000];
  for (int i = 0; i < 1000; i++) {
    batch[i] = (struct event){begin + ahead + i, end + ahead, "batch", 7};
    expect("batch", begin + i, end);
  }
  nvtxEventBatchSubmit(domain, &(nvtxEventBatch_t){range_schema(0), sizeof batch, batch, scope});
}

// These are 15 events.
static void counted(void) {
  submit("unrelated", range_schema(CLOCK(GPU_GLOBALTIMER)), begin, end);
  submit("not ours", range_schema(0), 1, 2);
  submit("future", range_schema(0), begin, end + 3600000000000);
  submit("backwards", range_schema(0), end, begin);
  submit("half", schema(0, FLAG(TIMESTAMP) | FLAG(RANGE_BEGIN), 0), begin, end);
  struct event batch[3] = {0};
  nvtxEventBatchSubmit(
      domain, &(nvtxEventBatch_t){range_schema(CLOCK(GPU_GLOBALTIMER)), sizeof batch, batch});

  uint64_t counter = nvtxCounterRegister(domain, &(nvtxCounterAttr_t){sizeof(nvtxCounterAttr_t)});
  int64_t values[2] = {1, 2};
  assert(counter);
  nvtxCounterSampleInt64(domain, counter, 5);
  nvtxCounterSampleFloat64(domain, counter, 5);
  nvtxCounterBatchSubmit(
      domain, &(nvtxCounterBatch_t){counter, values, sizeof values, 0, values, sizeof values});

  nvtxSyncUser_t lock = nvtxDomainSyncUserCreate(
      domain, &(nvtxSyncUserAttributes_t){NVTX_VERSION, sizeof(nvtxSyncUserAttributes_t)});
  nvtxDomainSyncUserAcquireStart(lock);
  nvtxDomainSyncUserAcquireSuccess(lock);
  nvtxDomainSyncUserReleasing(lock);
  nvtxDomainSyncUserDestroy(lock);
}

int main(void) {
  domain = nvtxDomainCreateA("late");
  usleep(5000);
  int64_t before = read_clock(CLOCK_MONOTONIC);
  begin = nvtxTimestampGet();
  usleep(5000);
  end = nvtxTimestampGet();
  assert(before <= begin && end >= begin + 5000000 && end <= read_clock(CLOCK_MONOTONIC));
  usleep(20000);
  shown();
  counted();
  nvtxMarkA("done");
}
