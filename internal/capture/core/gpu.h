// Starts the capture of CUDA work. Each gpu_* and guest* file is a part with a header of its own
// and private state. A part calls only parts that come after it in this list:
//
//   gpu             attaches to CUPTI and starts the other parts
//   gpu_calls       records the program's calls to the driver
//   gpu_roles       says what to do about each of the driver's functions
//   gpu_replays     chooses which replays of a graph are timed node by node
//   gpu_stacks      chooses the calls whose stacks are taken
//   gpu_sampler     runs the thread that samples threads that are away from CUDA
//   guest           stands in for CUPTI towards the program's own profiler
//   guest_deferred  serves that profiler until CUPTI is attached
//   guest_scoped    turns that profiler's newer calls into the classic ones
//   gpu_resources   records streams and graphs
//   gpu_memory      records what calls allocate and free
//   gpu_exits       flushes CUPTI before the process ends
//   gpu_flusher     runs the thread that flushes CUPTI in time
//   gpu_delivery    takes the buffers that CUPTI has filled
//   gpu_capture     turns capture on and off
//   guest_activity  answers the profiler's calls about activity records
//   guest_records   copies records for the profiler
//   gpu_records     copies what the GPU did to shared memory
//   gpu_holds       keeps the switches still while graphs are launched
//   gpu_switches    sets which callbacks and records CUPTI makes
//   gpu_graphs      knows when graphs may be traced whole
//   gpu_buffers     lends memory to CUPTI
//   gpu_tensors     records PyTorch's own allocations
//   gpu_memory_log  writes the records of allocations
//   gpu_devices     describes the GPUs
//   gpu_functions   describes kernels
//   gpu_attachment  holds the attachment to CUPTI
//   gpu_load        finds and loads CUPTI
#ifndef GS_GPU_H
#define GS_GPU_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

// Starts capture, unless it has started. In a process that is paused, CUPTI is attached only
// once it is needed. If it cannot, it tells the user why. chosen is the only
// CUPTI to try, and folders lists other places to look, one on each line. Each may be NULL or
// empty. options is a sum of enum gs_option and GS_IN_PROCESS.
void gs_gpu_start(const char *chosen, const char *folders, uint32_t options);

#pragma GCC visibility pop
#endif
