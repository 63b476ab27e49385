// Filters frames, with one stream for uploads, one for kernels and one for downloads.
#include "stopwatch.h"

constexpr int SAMPLES = 1 << 22, TAPS = 2048, FRAMES = 400, SLOTS = 3;
constexpr size_t BYTES = SAMPLES * sizeof(float);

__global__ void convolve(const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int tap = 0; tap < TAPS; tap++)
    sum += in[(i + tap) & (SAMPLES - 1)] * (TAPS - tap);
  out[i] = sum;
}

__global__ void limit(float *samples) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  samples[i] = tanhf(samples[i] / TAPS);
}

struct Slot {
  float *host, *in, *out;
  cudaEvent_t uploaded, filtered, downloaded;
};

int main() {
  cudaStream_t upload, compute, download;
  for (cudaStream_t *stream : {&upload, &compute, &download})
    CHECK(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  Slot slots[SLOTS];
  for (Slot &s : slots) {
    CHECK(cudaMallocHost(&s.host, BYTES));
    std::fill_n(s.host, SAMPLES, 0.5f);
    CHECK(cudaMalloc(&s.in, BYTES));
    CHECK(cudaMalloc(&s.out, BYTES));
    for (cudaEvent_t *event : {&s.uploaded, &s.filtered, &s.downloaded})
      CHECK(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  }
  Stopwatch watch;
  for (int frame = 0; frame < FRAMES; frame++) {
    Slot &s = slots[frame % SLOTS];
    CHECK(cudaEventSynchronize(s.downloaded)); // the slot is free again
    CHECK(cudaMemcpyAsync(s.in, s.host, BYTES, cudaMemcpyHostToDevice, upload));
    CHECK(cudaEventRecord(s.uploaded, upload));
    CHECK(cudaStreamWaitEvent(compute, s.uploaded));
    watch.step(compute);
    convolve<<<SAMPLES / 256, 256, 0, compute>>>(s.in, s.out);
    limit<<<SAMPLES / 256, 256, 0, compute>>>(s.out);
    CHECK(cudaEventRecord(s.filtered, compute));
    CHECK(cudaStreamWaitEvent(download, s.filtered));
    CHECK(cudaMemcpyAsync(s.host, s.out, BYTES, cudaMemcpyDeviceToHost, download));
    CHECK(cudaEventRecord(s.downloaded, download));
  }
  watch.report();
}
