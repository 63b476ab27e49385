package text

import (
	"fmt"
	"strconv"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
)

// rankTables returns the tables of a job's ranks and of its collectives.
func (r *Report) rankTables(most int) []Table {
	ranks := tableOf("Ranks, per steady step, from the most own work", "step, own work, on the GPU, collectives, waiting, transfer, not hidden, rank", r.Ranks, most,
		func(rank *analysis.Rank) []string {
			name := rank.Process + onlyIf(rank.Host != "", " on "+rank.Host) + onlyIf(rank.SMClock > 0, fmt.Sprintf(", at %d MHz", rank.SMClock))
			return []string{
				display.Duration(rank.Step), display.Duration(rank.Own), display.Duration(rank.OnGPU), durationOrDash(rank.Communication),
				estimate(rank.Wait, rank.Estimated), estimate(rank.Transfer, rank.Estimated), durationOrDash(rank.Exposed), name,
			}
		})
	collectives := tableOf("Collectives in steady steps", "per step, mean, waiting, transfer, size, bandwidth, operation", r.Collectives, most,
		func(c *analysis.Collective) []string {
			return []string{
				strconv.FormatFloat(c.CountPerStep, 'g', 4, 64), display.Duration(c.Mean), estimate(c.Wait, c.Estimated), estimate(c.Transfer, c.Estimated),
				display.Bytes(int64(c.Bytes)), fmt.Sprintf("%.2f GB/s", float64(c.Bandwidth)/1e9), c.Operation,
			}
		})
	return []Table{ranks, collectives}
}

func estimate(ns int64, estimated bool) string {
	return onlyIf(estimated && ns > 0, "~") + durationOrDash(ns)
}

func (r *Report) writeRanks(out csvWriter) {
	for _, rank := range r.Ranks {
		for i, ns := range []int64{rank.Own, rank.OnGPU, rank.Communication, rank.Wait, rank.Transfer, rank.Exposed} {
			out.row("step_rank", rank.Process, []string{"own", "own_gpu", "communication", "wait", "transfer", "exposed"}[i], csvRow{columnStepTime: ns})
		}
	}
	for _, c := range r.Collectives {
		count := strconv.FormatFloat(c.CountPerStep, 'f', -1, 64)
		for i, ns := range []int64{c.Wait, c.Transfer} {
			out.row("step_collective", c.Operation, []string{"wait", "transfer"}[i], csvRow{columnMean: ns, columnStepCount: count, columnValue: c.Bytes})
		}
	}
}
