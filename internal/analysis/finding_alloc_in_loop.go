package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

var allocAdvice = advice{
	native:  "Allocate once, before the loop, and reuse the memory, or take it from a pool with cudaMallocAsync. Each cudaFree also waits for the GPU.",
	python:  "Allocate the arrays once, before the loop, and reuse them, or leave the library's memory pool on and do not empty it.",
	pytorch: "Let the caching allocator keep its memory: take torch.cuda.empty_cache out of the loop, and reuse pinned buffers. If memory is nearly full or sizes vary, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
	jax:     "Let XLA keep its pool of memory: unset XLA_PYTHON_CLIENT_ALLOCATOR=platform, and donate the buffers that a step replaces (donate_argnums).",
}

// findAllocInLoop looks for a GPU that is idle for a tenth of its time while the host allocates or frees memory.
func findAllocInLoop(q *inquiry, s *subject) {
	idle := s.Idle[model.IdleAlloc]
	// Outside a loop, a pool that grows at the start looks the same, so it takes more.
	share := 0.1
	if s.loop == nil {
		share = 0.3
	}
	if !s.repeats(s.Allocations.Count, 20) || !s.costs(idle, share, model.IdleAlloc) {
		return
	}
	f := Finding{
		Kind:  "alloc-in-loop",
		Title: "Allocation in a loop: the GPU waits while the host gets and frees memory",
		Stake: idle,
		Evidence: fmt.Sprintf("The host was held up in %s to allocate or free memory, for %s each. That left the GPU idle for %s.",
			s.often(s.Allocations.Count, "call", "calls"), meanTime(s.Allocations), s.portion(idle)),
		Advice: allocAdvice[s.process.framework()],
	}
	f.accuse(s.times(model.IdleAlloc), idle)
	q.foundIn(s, f, model.IdleAlloc, s.example(idleFor(model.IdleAlloc)))
}
