package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

var pageableAdvice = advice{
	native:  "Keep the data on the GPU, or copy it from pinned memory (cudaMallocHost) with cudaMemcpyAsync, which is faster and can overlap with kernels.",
	python:  "Keep the arrays on the GPU between kernels; a NumPy array that is passed to a kernel is copied each time. Pin what must move (cupyx.empty_pinned, numba.cuda.pinned_array), and copy it on a stream.",
	pytorch: "Pin the host's tensors (pin_memory=True in the DataLoader) and copy them with non_blocking=True, or keep the data on the GPU.",
	jax:     "Keep the arrays on the GPU; a NumPy array that is passed to a jitted function is copied each time. Send the next batch ahead with jax.device_put.",
}

// findPageableCopies looks for copies of pageable memory that take a tenth of a loop's time. Outside a loop they
// may only load the input and fetch the result, so there they must take half of the time.
func findPageableCopies(q *inquiry, s *subject) {
	cost := func(u *model.Usage) int64 { return u.Pageable.Time + u.Idle[model.IdleCopy] }
	share := 0.1
	if s.loop == nil && !s.serving {
		share = 0.5
	}
	// A copy that overlaps with kernels on another stream holds nothing up.
	exposed := min(s.Pageable.Time, max(s.Busy-s.Kernels.Time-s.Collectives.Time, 0))
	stake := exposed + s.Idle[model.IdleCopy]
	if !s.repeats(s.Pageable.Count, 3) || !s.costs(stake, share, model.IdleCopy) {
		return
	}
	f := Finding{
		Kind:  "pageable-copies",
		Title: "Pageable copies: data goes through the driver's staging buffer, and blocks the host",
		Stake: stake,
		Evidence: fmt.Sprintf("The host made %s of pageable memory, of %s on average, at %.1f GB/s. They held the GPU up for %s.", s.often(s.Pageable.Count, "copy", "copies"),
			display.Bytes(int64(s.Pageable.Bytes/max(s.Pageable.Count, 1))), float64(s.Pageable.Bytes)/float64(max(s.Pageable.Time, 1)), s.portion(stake)),
		Advice: pageableAdvice[s.process.framework()],
	}
	f.accuse(s.times(model.IdleCopy, copying), cost(&s.Usage))
	q.foundIn(s, f, model.IdleCopy, s.example(cost))
}
