package analysis

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// minPageable is the size from which pinning memory pays.
const minPageable = 64 << 10

// pageableCopies counts a device's large copies of pageable memory. A burst is the copies between two kernels.
type pageableCopies struct {
	first  tally // before any kernel
	inLoop tally // in bursts
	latest tally // since the latest kernel
	bursts int
}

func (c *pageableCopies) noteCopy(next *piece) {
	if next.variant.HostMemory == naming.Pageable && next.bytes >= minPageable {
		c.latest.add(tally{count: 1, time: next.end - next.start, bytes: next.bytes})
	}
}

func (c *pageableCopies) noteKernel(isFirst bool) {
	switch {
	case c.latest.count == 0:
		return
	case isFirst:
		c.first = c.latest
	default:
		c.inLoop.add(c.latest)
		c.bursts++
	}
	c.latest = tally{}
}

// findPageableCopies looks for copies of pageable memory that take a tenth of a GPU's working time.
// It passes over loading the input and fetching the result, unless those take half of the time.
func findPageableCopies(q *inquiry) {
	for _, gpu := range q.gpus {
		c := &gpu.pageable
		all := c.inLoop
		all.add(c.first)
		all.add(c.latest)
		if all.count < 3 {
			continue
		}
		share := 0.1
		if c.bursts < 5 || float64(c.inLoop.time) < share*float64(gpu.working) {
			share = 0.5
		}
		q.found(Finding{
			Kind:  "pageable-copies",
			Title: "Pageable copies: data goes through the driver's staging buffer, and blocks the host",
			Stake: all.time,
			Evidence: fmt.Sprintf("%s made %s of pageable memory, %s in all, at %.1f GB/s: %s of its working time.", gpu,
				display.Counted(all.count, "transfer"), display.Bytes(int64(all.bytes)), float64(all.bytes)/float64(max(all.time, 1)), display.Share(all.time, gpu.working)),
			Advice: "Use pinned memory (cudaMallocHost, or pin_memory=True) with asynchronous copies, which are faster and can overlap with kernels.",
		}, share, gpu.working)
	}
}
