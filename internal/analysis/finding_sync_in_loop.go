package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// findSyncInLoop looks for a GPU that is idle for a tenth of its working time just after the host waited for it.
func findSyncInLoop(q *inquiry) {
	for _, gpu := range q.gpus {
		waits := gpu.waits
		if waits.count < 10 {
			continue
		}
		where := costliest(gpu.waitsIn, func(ns int64) int64 { return ns })
		if where != "" {
			where = ", mostly in " + quoted(where)
		}
		q.found(Finding{
			Kind:  "sync-in-loop",
			Title: "A sync in a loop: the host waits for the GPU, which then waits for the host",
			Stake: waits.time,
			Evidence: fmt.Sprintf("The host waited for %s %s%s. After each wait the GPU stood idle for %s on average: %s of its working time.", gpu,
				display.Counted(waits.count, "time"), where, mean(waits), display.Share(waits.time, max(gpu.working, waits.time+gpu.covered[stats.Copy]))),
			Advice: "Take the wait out of the loop. In PyTorch look for .item(), .cpu(), print and an if on a tensor; gather results on the GPU.",
		}, 0.1, gpu.working)
	}
}
