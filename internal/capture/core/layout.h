// The shared memory that a traced process writes and the agent reads. Both sides come from one
// build, so the layout is free to change. After a change, run go generate ./internal/capture/shm.
//
//   | header | string table | chunk 0 | chunk 1 | ...
#ifndef GS_LAYOUT_H
#define GS_LAYOUT_H

#include <stdint.h>

#define GS_MAGIC 0x016e617073757067ULL // "gpuspan", then the layout's number

#define GS_HEADER_SIZE (32 << 10)
#define GS_STRINGS_SIZE (48 << 20)
#define GS_STACKS_SIZE (16 << 20) // the end of the string table, which only Python's stacks use
#define GS_CHUNK_SIZE (16 << 10)
#define GS_CHUNKS_OFFSET (GS_HEADER_SIZE + GS_STRINGS_SIZE)
#define GS_MAX_CHUNKS 65536
#define GS_MAX_CATEGORIES 1024
#define GS_MAX_NOTICES 32
#define GS_LIBRARY_THREADS 256
#define GS_MAX_MESSAGE 4096
#define GS_MAX_TRACE_STATE 512
#define GS_MAX_KERNEL_NAME 65536
#define GS_MAX_PAYLOADS 2048 // bytes, for one event
#define GS_MAX_SCHEMA_ENTRIES 128

// How the agent configures the library.
#define GS_ENV_SOCKET "GPUSPAN_CORE_SOCKET"   // abstract socket name
#define GS_ENV_CHUNKS "GPUSPAN_CORE_CHUNKS"   // a multiple of 64
#define GS_ENV_STDERR "GPUSPAN_CORE_STDERR"   // device:inode of the agent's stderr
#define GS_ENV_CUPTI "GPUSPAN_CORE_CUPTI"     // the only libcupti to try
#define GS_ENV_SEARCH "GPUSPAN_CORE_SEARCH"   // folders that may hold libcupti, one a line
#define GS_ENV_OPTIONS "GPUSPAN_CORE_OPTIONS" // a sum of enum gs_option

enum gs_option {
  GS_WHOLE_GRAPHS = 1,
  GS_KERNEL_PARAMS = 2,
  GS_PROFILER_API = 4,
  GS_NO_XLA_RANGES = 8,
  GS_ALL_STACKS = 16,
  GS_NO_STACKS = 32,
  GS_OPERATORS = 64,
  GS_TENSORS = 128
};

// While a job is paused, a datagram socket has the agent's name with this appended.
#define GS_PAUSED_SUFFIX "-paused"

// A switch in shared memory is set only by this value, which a stray write is unlikely to have.
#define GS_YES 0x5e7c0de5u

// The one message on the socket. It carries the memory's descriptor unless error is set.
struct gs_hello {
  uint64_t magic;
  int32_t error;
  uint32_t paused; // the process starts paused
  int32_t shm_id;  // of System V memory, which stands in for the descriptor; or -1
  char executable[1024];
  char variables[2048]; // NAME=value, each with a final NUL
};

enum gs_loss {
  GS_LOST_RANGES,
  GS_LOST_MARKS,
  GS_LOST_WORK,
  GS_LOST_DETAIL, // range ends, calls, graph nodes and names
  GS_LOST_STRINGS,
  GS_LOST_IN_CUPTI,
  GS_LOST_UNSUPPORTED,
  GS_LOST_TO_CUPTI_MEMORY,
  GS_LOST_STACKS,
  GS_LOSS_KINDS
};

// A string's id is its offset in the table. The entry is a 32-bit length, then the bytes.
#define GS_STRING_CUT 0x80000000u

struct gs_category {
  uint32_t domain, number;
  uint32_t name; // written last
};

// The latest notice of one kind.
struct gs_posted {
  uint32_t code, text; // the text is a string's id
  uint32_t count;      // how many of this kind were sent; written last
};

struct gs_header {
  uint64_t uses_tsc;         // stamps are TSC ticks, not CLOCK_MONOTONIC
  uint64_t stamp, monotonic; // one instant on both clocks, before any record
  uint64_t lost[GS_LOSS_KINDS];
  uint64_t claims;                     // chunks taken so far
  uint64_t in_use[GS_MAX_CHUNKS / 64]; // set by a writer, cleared by the agent
  struct gs_category categories[GS_MAX_CATEGORIES];
  struct gs_posted notices[GS_MAX_NOTICES]; // by enum gs_notice
  uint32_t paused;                          // GS_YES: record neither new ranges nor GPU work
  uint32_t gpu_off;                         // GS_YES: record no GPU work
  uint32_t wake_futex;                      // a futex that wakes the flusher
  // The agent lists threads whose native stacks hold only libraries, each at its id's remainder.
  uint32_t library_threads[GS_LIBRARY_THREADS];
};

#define GS_CHUNK_SEALED 0x80000000u

// A chunk has one writer at a time. A lane is the chunks of one thread, and of the threads that
// take over when it exits. Records follow this head, each padded to 8 bytes.
struct gs_chunk {
  uint32_t used;        // bytes published, this head included; then GS_CHUNK_SEALED too
  uint32_t tid;         // of the first writer; a GS_THREAD_START announces the next
  uint64_t lane, claim; // claim orders a lane's chunks
};

enum gs_kind {
  // struct gs_annotation
  GS_PUSH = 1,     // id: depth
  GS_START,        // id: range id
  GS_MARK,         //
  GS_THREAD_START, // id: tid; the text is the system's name for the thread
  GS_NAME_THREAD,  // id: tid
  GS_NAME_DEVICE,  // id: ordinal
  GS_NAME_STREAM,  // id: handle; with GS_RESOLVED, context << 32 | stream
  GS_DEVICE,       // category: ordinal; id and payload: UUID; the text is the model
  GS_FAILURE,      // the text is the function; category: CUresult; payload: its name; id: bytes
  GS_DEFERRED,     // its payloads, which hold its times, follow a struct gs_time_map
  GS_POP_PAYLOADS, // a GS_POP
  GS_END_PAYLOADS, // a GS_END
  // struct gs_brief
  GS_POP,           // id: depth
  GS_END,           // id: range id
  GS_END_DOMAIN,    //
  GS_THREAD_END,    //
  GS_GAP,           // this thread has lost records since its last one
  GS_PAUSE,         // id: whether the program has paused capture, or resumed it
  GS_GPU_SWITCHED,  // id: whether GPU work is captured from now on
  GS_RETURN,        // arg: correlation id; id: parameter sizes << 32 | CUresult
  GS_GPU_WATERMARK, // id: the work of calls that returned before this time has been written
  GS_STACK,         // id: the string id of the stack that goes with this thread's next record
  // struct gs_sample
  GS_SAMPLE,
  // struct gs_stack_bytes
  GS_STACK_BYTES,
  // struct gs_registers
  GS_REGISTERS,
  // struct gs_call
  GS_CALL,
  // struct gs_stream
  GS_STREAM_CREATED,
  GS_STREAM_DESTROYED,
  // struct gs_graph
  GS_GRAPH_CREATED,
  GS_GRAPH_NODE,    // from: the node that it is a copy of, if any
  GS_GRAPH_UPDATED, // from: the graph whose parameters it now has
  GS_GRAPH_DESTROYED,
  // struct gs_memory
  GS_MEMORY,
  // struct gs_work
  GS_KERNEL,
  GS_MEMCPY,
  GS_MEMSET,
  GS_GRAPH,
  GS_JIT, // has only times
};

enum gs_flag {
  GS_HAS_COLOR = 1,      // annotations
  GS_CUT = 2,            // annotations: the text was longer
  GS_RESOLVED = 4,       // GS_NAME_STREAM
  GS_LOST_END = 8,       // GS_POP: stands for lost pops; GS_GAP: a started range's end was lost
  GS_CAPTURING = 16,     // GS_CALL: some stream is being captured into a graph
  GS_ROAMS = 32,         // GS_START: by a goroutine, which may leave this thread to others
  GS_HAS_CONTEXT = 64,   // annotations
  GS_HAS_PAYLOADS = 128, // annotations
  GS_SYNCHRONOUS = 1,    // GS_CALL: a copy or a launch that returns only when it is done
  GS_LOADED = 1,         // GS_RETURN: the call loaded a module
  GS_BY_CHANCE = 1,      // GS_STACK: the launch was picked at random
  GS_FOR_LAUNCH = 2,     // GS_STACK: it is for a launch, a range or a mark
  GS_FOR_NODE = 4,       // GS_STACK: the launch may be captured into a graph
  GS_FIRST_BYTES = 1,    // GS_STACK_BYTES: the start of a new copy
  GS_OF_GOROUTINE = 2,   // GS_STACK_BYTES: of the goroutine that called C, and not of the thread
  GS_EARLIER = 1,        // GS_STREAM_CREATED: it was created before CUPTI was attached
};

struct gs_head {
  uint8_t kind, flags;
  uint16_t size;
  uint32_t arg; // the string id of the NVTX domain, unless the kind says otherwise
  uint64_t stamp;
};

struct gs_brief {
  struct gs_head head;
  uint64_t id;
};

// Followed by length bytes of text, unless string names a registered one. With GS_HAS_CONTEXT,
// a struct gs_context follows the text's padding; with GS_HAS_PAYLOADS, some struct gs_payload.
struct gs_annotation {
  struct gs_head head;
  uint64_t id;
  uint64_t payload;
  uint32_t category, color, string;
  uint16_t length, payload_type;
};

// Followed by state_length bytes of W3C tracestate.
struct gs_context {
  uint8_t trace[16], span[8], parent[8];
  uint32_t sampled, state_length;
};

// Relates a clock of the program's to CLOCK_MONOTONIC.
struct gs_time_map {
  int64_t ticks, monotonic; // one instant on both
  double slope;             // nanoseconds for each tick
  uint64_t assumed;         // the program has not said which clock it uses
};

enum gs_payload_flag {
  GS_PAYLOAD_CUT = 1,      // it was longer, or its size is unknown
  GS_PAYLOAD_FOLLOWED = 2, // it points to its message, which is the record's text
};

// Followed by size bytes of the program's data, padded.
struct gs_payload {
  uint32_t type; // as in a struct gs_schema_entry
  uint16_t size, flags;
};

// A payload schema or enumeration is kept in the string table: this, then its entries.
#define GS_SCHEMA_ENUM 0x100
struct gs_schema {
  uint32_t kind;  // NVTX's schema type, or GS_SCHEMA_ENUM
  uint32_t size;  // of the data, or 0 if that varies or is unknown
  uint32_t pack;  // the largest alignment, or 0
  uint32_t cut;   // it had more entries
  uint32_t align; // of the data
  // The agent does not need the rest.
  uint32_t readable; // the bytes that a payload is sure to have, if size is not 0
  uint32_t message;  // 1 + the index of the entry with the event's message, if its place is fixed
  uint32_t message_offset;
  uint64_t clock; // NVTX's id for the clock of its timestamps
};

#define GS_TYPE_SCHEMA 0x80000000u
struct gs_schema_entry {
  uint32_t name;
  uint32_t type; // one of NVTX's, GS_TYPE_SCHEMA | a string id, or 0 if unknown
  uint32_t flags, offset;
  uint64_t detail; // in an enumeration, the value; flags is then 1 if it stands for bits
};

#endif
