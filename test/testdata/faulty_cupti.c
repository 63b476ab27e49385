// A stand-in for libcupti that misbehaves on demand. It shows how faults are handled, and nothing
// about real GPUs. FAULT names the fault; -DREFUSAL=n makes cuptiSubscribe fail.
#include "../../cupti/cupti_abi.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef REFUSAL
#define REFUSAL 0
#endif

static gs_cupti_callback *callback;
static gs_cupti_request *request;
static gs_cupti_complete *complete;
static uint64_t (*now)(void);

// Held while calling back, as the real one's is.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t size, used, dropped;

static int fault(const char *name) { return strcmp(getenv("FAULT"), name) == 0; }

int cuptiSubscribe(void **handle, gs_cupti_callback *f, void *user) {
  *handle = &callback;
  callback = REFUSAL ? NULL : f;
  return REFUSAL;
}

int cuptiUnsubscribe(void *handle) {
  callback = NULL;
  return 0;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
  *name = "cuLaunchKernel";
  return id != 307;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*f)(void)) {
  now = f;
  return 0;
}

int cuptiActivityRegisterCallbacks(gs_cupti_request *r, gs_cupti_complete *c) {
  request = r;
  complete = c;
  return 0;
}

int cuptiActivityFlushAll(uint32_t flags) {
  while (fault("hang"))
    pause();
  pthread_mutex_lock(&lock);
  if (buffer && !fault("taken over"))
    complete(NULL, 0, buffer, size, used);
  buffer = NULL;
  pthread_mutex_unlock(&lock);
  return 0;
}

int cuptiActivityGetNextRecord(uint8_t *b, size_t valid, void **record) {
  *record = *record ? (uint8_t *)*record + sizeof(struct gs_cupti_kernel) : b;
  return (uint8_t *)*record >= b + valid ? 12 : 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
  pthread_mutex_lock(&lock);
  *count = dropped;
  dropped = 0;
  pthread_mutex_unlock(&lock);
  return fault("uncounted") ? 14 : 0;
}

int cuptiActivityEnable(uint32_t kind) { return fault("enable") ? 35 : 0; }
int cuptiGetVersion(uint32_t *version) { return 1; }
int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) { return 0; }
int cuptiActivitySetAttribute(uint32_t attribute, size_t *size, void *value) { return 0; }
int cuptiGetContextId(void *context, uint32_t *id) { return 1; }
int cuptiGetStreamIdEx(void *context, void *stream, uint8_t own, uint32_t *id) { return 1; }

void launch(uint32_t correlation) {
  if (!callback)
    return;
  struct gs_cupti_call call = {.result = &(int32_t){0}, .correlation = correlation};
  callback(NULL, GS_DOMAIN_DRIVER, 307, &call);
  struct gs_cupti_kernel k = {.kind = GS_ACTIVITY_KERNEL, .correlation = correlation};
  k.name = fault("no name") ? NULL : "k";
  k.start = now();
  k.end = k.start + 100;
  if (fault("times")) {
    const uint64_t wrong[][2] = {{0, 0}, {k.start, 0}, {k.end, k.start}, {1ULL << 60, 1ULL << 61}};
    k.start = wrong[correlation % 4][0];
    k.end = wrong[correlation % 4][1];
  }
  pthread_mutex_lock(&lock);
  if (!buffer) {
    request(&buffer, &size, &(size_t){0});
    used = 0;
  }
  if (fault("drop") && correlation > 1) {
    dropped++;
  } else {
    memcpy(buffer + used, &k, sizeof k);
    used += sizeof k;
  }
  pthread_mutex_unlock(&lock);
  call.site = 1;
  callback(NULL, GS_DOMAIN_DRIVER, 307, &call);
}
