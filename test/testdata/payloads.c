// Sends payloads with schemas, through NVIDIA's headers.
#include <assert.h>
#include <math.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TYPE(t) NVTX_PAYLOAD_ENTRY_TYPE_##t
#define FLAG(f) NVTX_PAYLOAD_ENTRY_FLAG_##f
#define FIELD(f) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##f
#define ENTRIES(...)                                                                               \
  (nvtxPayloadSchemaEntry_t[]){__VA_ARGS__},                                                       \
      sizeof((nvtxPayloadSchemaEntry_t[]){__VA_ARGS__}) / sizeof(nvtxPayloadSchemaEntry_t)

enum {
  STATIC = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
  DYNAMIC = NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC,
  CHOSEN = 1 << 24
};

static nvtxDomainHandle_t domain;

static uint64_t schema(nvtxPayloadSchemaAttr_t a, const nvtxPayloadSchemaEntry_t *entries,
                       size_t count) {
  a.fieldMask |= FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES);
  a.type = a.type ? a.type : STATIC;
  a.entries = entries;
  a.numEntries = count;
  return nvtxPayloadSchemaRegister(domain, &a);
}
#define SCHEMA(...) schema((nvtxPayloadSchemaAttr_t){0}, ENTRIES(__VA_ARGS__))

static void several(const char *name, const nvtxPayloadData_t *payloads, int count) {
  nvtxEventAttributes_t a = {.version = NVTX_VERSION,
                             .size = sizeof a,
                             .messageType = NVTX_MESSAGE_TYPE_ASCII,
                             .message.ascii = name,
                             .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                             .reserved0 = count,
                             .payload.ullValue = (uintptr_t)payloads};
  nvtxDomainRangePushEx(domain, &a);
  nvtxDomainRangePop(domain);
}

static void range(const char *name, uint64_t id, const void *data, size_t size) {
  several(name, &(nvtxPayloadData_t){id, size, data}, 1);
}

static uint64_t enumeration(const nvtxPayloadEnum_t *entries, size_t count) {
  nvtxPayloadEnumAttr_t a = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                          NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                          NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                             .entries = entries,
                             .numEntries = count,
                             .sizeOfEnum = sizeof(int)};
  return nvtxPayloadEnumRegister(domain, &a);
}

// No offsets are given, so the tool must lay it out as the compiler does.
static void every_type(void) {
  struct {
    int8_t small;
    uint64_t large;
    uint16_t half, brain;
    float single;
    struct {
      char x;
      double y;
    } inner;
    char text[8];
    int16_t list[3];
    int op, unknown_op, bits, hidden;
    const char *pointer;
    void *address;
    nvtxStringHandle_t registered;
    uint32_t wide[2];
    double nan;
  } data = {-5,
            UINT64_MAX,
            0xC100,
            0x4040,
            0.1f,
            {7, 2},
            "a\"b\xff",
            {1, -2, 3},
            -1,
            9,
            5,
            1,
            (const char *)1,
            (void *)0xbeef,
            nvtxDomainRegisterStringA(domain, "registered"),
            {0x1F600},
            NAN};
  uint64_t op = enumeration((nvtxPayloadEnum_t[]){{"Sum", 0}, {"Invalid", -1}}, 2);
  uint64_t bits =
      enumeration((nvtxPayloadEnum_t[]){{"read", 1, 1}, {"write", 2, 1}, {"run", 4, 1}}, 3);
  uint64_t inner = SCHEMA({0, TYPE(CHAR), "x"}, {0, TYPE(DOUBLE), "y"});
  range("every type",
        SCHEMA({0, TYPE(INT8), "small"}, {0, TYPE(UINT64), "large"}, {0, TYPE(FLOAT16), "half"},
               {0, TYPE(BF16), "brain"}, {0, TYPE(FLOAT)}, {0, inner, "inner"},
               {0, TYPE(CSTRING), "text", NULL, 8},
               {FLAG(ARRAY_FIXED_SIZE), TYPE(INT16), "list", NULL, 3}, {0, op, "op"},
               {0, op, "unknown op"}, {0, bits, "bits"}, {FLAG(HIDE), TYPE(INT), "hidden"},
               {0, TYPE(CSTRING), "pointer"}, {0, TYPE(ADDRESS), "address"},
               {0, TYPE(NVTX_REGISTERED_STRING_HANDLE), "registered"},
               {0, TYPE(CSTRING_UTF32), "wide", NULL, 2}, {0, TYPE(DOUBLE), "nan"}),
        &data, sizeof data);
}

static void dynamic(void) {
  struct __attribute__((packed)) {
    uint8_t count;
    int32_t values[2];
    char message[6];
    int32_t last;
  } data = {2, {10, 20}, "named", 30};
  uint64_t id = schema(
      (nvtxPayloadSchemaAttr_t){.fieldMask = FIELD(ALIGNMENT), .type = DYNAMIC, .packAlign = 1},
      ENTRIES({0, TYPE(UINT8), "count"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(INT32), "values", NULL, 0},
              {FLAG(ARRAY_ZERO_TERMINATED) | FLAG(EVENT_MESSAGE), TYPE(CSTRING)},
              {0, TYPE(INT32), "last"}));
  nvtxPayloadData_t start = {id, sizeof data, &data};
  nvtxPayloadData_t end = {SCHEMA({0, TYPE(INT), "last"}, {0, TYPE(INT), "result"}), 8,
                           (int[]){31, 1}};
  nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &start, 1), &end, 1);
  data.count = 200;
  range("too short", id, &data, sizeof data);
}

#define DYNAMIC_SCHEMA(...) schema((nvtxPayloadSchemaAttr_t){.type = DYNAMIC}, ENTRIES(__VA_ARGS__))

// Python's package nvtx sends a length and then an array, with a schema around every value.
static uint64_t list_of(uint64_t element) {
  return DYNAMIC_SCHEMA({0, TYPE(UINT64), "size"}, {FLAG(ARRAY_LENGTH_INDEX), element, "data"});
}

static void arrays(void) {
  uint64_t int64 = SCHEMA({0, TYPE(INT64), "int64"});
  range("list", list_of(int64), (int64_t[]){3, 1, 2, 3}, 32);
  range("strings", list_of(SCHEMA({0, TYPE(CSTRING_UTF32), "str64", NULL, 2})),
        (uint32_t[]){2, 0, 'a', 'b', 'c', 0}, 24);
  uint64_t pair = SCHEMA({FLAG(ARRAY_FIXED_SIZE), int64, NULL, NULL, 2});
  range("records", list_of(SCHEMA({0, int64, "a"}, {0, pair, "v"})),
        (int64_t[]){2, 1, 2, 3, 4, 5, 6}, 56);
  static int64_t many[1001] = {1000};
  range("long list", list_of(int64), many, sizeof many);

  range("2 by 3",
        DYNAMIC_SCHEMA({FLAG(ARRAY_FIXED_SIZE), TYPE(UINT32), "dims", NULL, 2},
                       {FLAG(ARRAY_LENGTH_INDEX), TYPE(INT32), "a"}, {0, TYPE(INT32), "after"}),
        (int32_t[]){2, 3, 1, 2, 3, 4, 5, 6, 99}, 36);
  uint64_t apart = DYNAMIC_SCHEMA({FLAG(ARRAY_LENGTH_PAYLOAD_INDEX), TYPE(INT), "a"});
  several("length apart",
          (nvtxPayloadData_t[]){{TYPE(INT), 4, (int[]){2}}, {apart, 8, (int[]){8, 9}}}, 2);
  range("string array",
        DYNAMIC_SCHEMA({FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING), "names", NULL, 4},
                       {0, TYPE(INT8), "after"}),
        "ab\0\0cd\0\0\0\0\0\0\7", 13);
  range("raw", NVTX_TYPE_PAYLOAD_SCHEMA_RAW, "\1\2", 2);
}

static void omissions(void) {
  int64_t data[] = {1, 2, 3};
  range("hidden", SCHEMA({FLAG(HIDE), TYPE(CSTRING), "p"}, {0, TYPE(INT64), "after"}), data, 16);
  range("pointer", SCHEMA({FLAG(POINTER), TYPE(INT), "p"}, {0, TYPE(INT64), "after"}), data, 16);
  uint64_t either = schema((nvtxPayloadSchemaAttr_t){.fieldMask = FIELD(STATIC_SIZE),
                                                     .type = NVTX_PAYLOAD_SCHEMA_TYPE_UNION,
                                                     .payloadStaticSize = 8},
                           ENTRIES({0, TYPE(INT), "i"}, {0, TYPE(DOUBLE), "d"}));
  range("union", SCHEMA({0, either, "u"}, {0, TYPE(INT64), "after"}), data, 16);
  range("newer type",
        SCHEMA({0, TYPE(INT64), "before"}, {0, 500, "new"}, {0, TYPE(INT64), "after"}), data, 24);
  uint64_t same = SCHEMA({0, TYPE(INT64), "v"}, {0, TYPE(INT64), "v"}, {0, TYPE(INT64), "v.2"});
  several("same names",
          (nvtxPayloadData_t[]){
              {same, 24, data}, {TYPE(INT), 4, (int[]){4}}, {TYPE(INT), 4, (int[]){5}}},
          3);
}

static void messages(void) {
  struct {
    const char *message;
    uint32_t category, color;
  } data = {"by pointer", 3, 255};
  range(NULL,
        SCHEMA({FLAG(EVENT_MESSAGE) | FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(CSTRING)},
               {0, TYPE(CATEGORY), "category"}, {0, TYPE(COLOR_ARGB), "color"}),
        &data, sizeof data);
  uint64_t text =
      DYNAMIC_SCHEMA({FLAG(EVENT_MESSAGE) | FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING)});
  range(NULL, text, "unsized", SIZE_MAX);

  nvtxPayloadData_t first = {text, 6, "first"},
                    last[] = {{text, 8, "renamed"}, {CHOSEN + 9, 1, ""}};
  nvtxRangePushPayload(domain, &first, 1);
  nvtxRangePopPayload(domain, last, 1);
  nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &first, 1), last, 2);
}

// A member that the mask does not name may hold anything.
static void unset_members(void) {
  nvtxPayloadSchemaAttr_t s;
  nvtxPayloadEnumAttr_t e;
  memset(&s, 0x11, sizeof s);
  memset(&e, 0x11, sizeof e);
  for (int bit = 0; bit < 10; bit++) {
    s.fieldMask = e.fieldMask = 1 << bit;
    assert(nvtxPayloadSchemaRegister(domain, &s) == 0 && nvtxPayloadEnumRegister(domain, &e) == 0);
  }
}

int main(void) {
  domain = nvtxDomainCreateA("comms");
  every_type();
  dynamic();
  arrays();
  omissions();
  messages();
  unset_members();

  static int ints[1000] = {1, 2, 3};
  nvtxPayloadSchemaAttr_t chosen = {.fieldMask = FIELD(SCHEMA_ID) | FIELD(STATIC_SIZE),
                                    .schemaId = CHOSEN,
                                    .payloadStaticSize = 12};
  assert(schema(chosen, ENTRIES({0, TYPE(INT), "first"}, {0, TYPE(INT), "third", NULL, 0, 8})) ==
         CHOSEN);
  range("no size", CHOSEN, ints, SIZE_MAX);
  range("too long", CHOSEN, ints, sizeof ints);
  range("no data", CHOSEN, NULL, 12);
  range("plain", TYPE(INT), ints, sizeof *ints);
  range("wild", 1ULL << 32 | 12345, ints, 12);
  if (fork() == 0) {
    range("forked", CHOSEN, ints, 12);
    return 0;
  }
  wait(NULL);
  domain = nvtxDomainCreateA("another");
  range("other domain", CHOSEN, ints, 12);
}
