package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
)

// findLaunchBound looks for a GPU that spends a fifth of its working time in short gaps between kernels.
func findLaunchBound(q *inquiry) {
	for _, gpu := range q.gpus {
		gaps := gpu.launchGaps
		if gaps.count < 100 {
			continue
		}
		q.found(Finding{
			Kind:  "launch-bound",
			Title: "Launch-bound: the GPU spends its time waiting for the next kernel",
			Stake: gaps.time,
			Evidence: fmt.Sprintf("%s ran %s of %s on average, with %s of %s between them: %s of its working time.", gpu,
				display.Counted(gpu.kernels.count, "kernel"), mean(gpu.kernels), display.Counted(gaps.count, "gap"), mean(gaps), display.Share(gaps.time, gpu.working)),
			Advice: "Launch fewer, larger kernels: use CUDA graphs, fuse operations (torch.compile), or raise the batch size.",
		}, 0.2, gpu.working)
	}
}
