// Makes the ranges that NCCL makes, with NVIDIA's headers. After each line of input it makes a
// round of calls, and answers.
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>
#include <stdio.h>

#define FIELD(f) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##f

struct call {
  uint64_t communicator;
  size_t bytes;
  int peer;
};

static nvtxDomainHandle_t domain;
static uint64_t schema;

static void call(const char *name, uint64_t communicator, int peer) {
  struct call fields = {communicator, 4096, peer};
  nvtxPayloadData_t data = {schema, sizeof fields, &fields};
  nvtxEventAttributes_t a = {.version = NVTX_VERSION,
                             .size = sizeof a,
                             .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                             .message.registered = nvtxDomainRegisterStringA(domain, name),
                             .payloadType = communicator ? NVTX_PAYLOAD_TYPE_EXT : 0,
                             .reserved0 = 1,
                             .payload.ullValue = (uintptr_t)&data};
  nvtxDomainRangePushEx(domain, &a);
  nvtxDomainRangePop(domain);
}

int main(void) {
  domain = nvtxDomainCreateA("NCCL");
  nvtxPayloadSchemaEntry_t entries[] = {
      {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]",
       .offset = offsetof(struct call, bytes)},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "Peer rank", .offset = offsetof(struct call, peer)}};
  schema = nvtxPayloadSchemaRegister(
      domain,
      &(nvtxPayloadSchemaAttr_t){.fieldMask = FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES),
                                 .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                 .entries = entries,
                                 .numEntries = 3});
  for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
    call("ncclCommInitRankConfig", 0, 0);
    call("ncclAllReduce", 11, 0);
    call("ncclBroadcast", 11, 3);
    call("ncclAllGather", 12, 0);
    call("ncclSend", 11, 0);
    call("ncclSend", 11, 1);
    call("ncclRecv", 11, 1);
    call("ncclCommDestroy", 11, 0);
    puts("done");
  }
}
