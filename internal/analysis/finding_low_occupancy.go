package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/occupancy"
)

// minLocalMemory is the least local memory per thread that is a flaw. Less is common in sound kernels, and
// mostly stays in the SM's cache.
const minLocalMemory = 1536

// waitsByDesign matches the names of kernels that are small because they wait or communicate.
var waitsByDesign = lazy.Regexp(`(?i)wait|sleep|delay|barrier|spin_kernel|^spin$|all_?(reduce|gather|to_?all)|reduce_?scatter`)

// occupancyFlaw finds only shapes that must leave most of the GPU unused, or that put a kernel's variables in
// device memory. A low occupancy alone is no flaw, since tuned kernels run at one block to an SM.
func occupancyFlaw(k *model.Kernel) flaw {
	blocks, threads := occupancy.Size(k.Grid), occupancy.Size(k.Block)
	switch {
	case k.Kind == naming.Communication || blocks*threads <= 1: // a lone thread is a timer, or waits for a flag
		return 0
	case blocks == 1 || 4*blocks <= uint64(k.Limits.SMs):
		return fewBlocks
	case 4*threads <= occupancy.WarpSize:
		return tinyBlocks
	case k.Kind.IsMatrix():
		return 0
	case k.Occupancy.Limit == occupancy.SharedMemory && k.Occupancy.Warps < occupancy.Schedulers:
		return muchSharedMemory
	case k.LocalMemory >= minLocalMemory:
		return muchLocalMemory
	}
	return 0
}

// findLowOccupancy looks for kernels with such flaws that each take 5% of the time, and together 10%.
func findLowOccupancy(q *inquiry, s *subject) {
	w := s.flawed(func(k *flawedKernel) bool { return k.flaw <= muchLocalMemory && !waitsByDesign().MatchString(k.name) })
	w.kernels = slices.DeleteFunc(w.kernels, func(k *flawedKernel) bool { return !reaches(k.Time, 0.05, w.against) })
	// Work on other streams may fill what these kernels leave free.
	overlap := float64(max(s.Kernels.Time+s.Collectives.Time+s.Copies.Time-s.Busy, 0))
	if s.loop != nil {
		overlap *= float64(w.steps) / float64(max(s.count, 1))
	}
	alone := min(timeOfKernels(w.kernels)-int64(overlap), w.covered)
	if len(w.kernels) == 0 || !reaches(alone, 0.1, w.against) {
		return
	}
	const mostNamed = 4
	var evidence []string
	for _, k := range w.kernels[:min(len(w.kernels), mostNamed)] {
		evidence = append(evidence, fmt.Sprintf("%s takes %s, and %s.", display.Label(k.name), w.portionOf(k), describeShape(k.kernel, k.flaw))+k.measuredBound())
	}
	f := Finding{Kind: "low-occupancy", Title: "Low occupancy: kernels make poor use of the GPU's SMs", Stake: alone / 2, Evidence: strings.Join(evidence, " ")}
	q.foundFlaws(&w, f, func(k *flawedKernel) string {
		if k.flaw == fewBlocks && s.process.framework() >= pytorch {
			return "If the kernel with few blocks is a library's, its grid follows the tensors' shapes: use a larger batch, another layout, or one call for many small ones. If it is your own, divide its work among more blocks."
		}
		return occupancyAdvice[k.flaw]
	})
}

var occupancyAdvice = [flaws]string{
	fewBlocks:        "Divide the work among more blocks, at least one for each SM, or run small kernels side by side on several streams.",
	tinyBlocks:       "Give each block a multiple of 32 threads, such as 128 or 256.",
	muchSharedMemory: "Ask for less shared memory, or give each block more threads.",
	muchLocalMemory:  "Local memory is as slow as device memory: keep a thread's arrays small, index them with constants, or move them to shared memory. nvcc -Xptxas -v shows a kernel's stack and spills.",
}

func describeShape(k *model.Kernel, f flaw) string {
	blocks, threads := occupancy.Size(k.Grid), occupancy.Size(k.Block)
	switch {
	case f == fewBlocks && k.Limits.SMs == 0:
		return "has a grid of 1 block, so it runs on one SM"
	case f == fewBlocks:
		return fmt.Sprintf("has a grid of %s for the GPU's %d SMs", display.Counted(blocks, "block"), k.Limits.SMs)
	case f == tinyBlocks:
		return fmt.Sprintf("has blocks of %s, which leave most of a warp's %d lanes unused", display.Counted(threads, "thread"), occupancy.WarpSize)
	case f == muchSharedMemory:
		return fmt.Sprintf("has %s of shared memory for a block of %d threads, so an SM holds only %s (occupancy %.1f%%)",
			display.Bytes(int64(k.SharedMemory)), threads, display.Counted(uint64(k.Occupancy.Warps), "warp"), 100*k.Occupancy.Share)
	}
	return fmt.Sprintf("has %s of local memory for each thread, for arrays or spilled registers", display.Bytes(int64(k.LocalMemory)))
}
