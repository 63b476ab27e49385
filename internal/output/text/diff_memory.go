package text

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/analysis/diff"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// memoryFlaws says why the runs' memory cannot be checked, if that was asked for.
func (d *Diff) memoryFlaws() []string {
	switch {
	case math.IsInf(d.limits.Memory, 1):
	case !slices.ContainsFunc(d.Memory, func(c diff.MemoryChange) bool { return c.Decides }):
		return []string{"a recording has no allocations on a GPU, so a check of memory would pass anything"}
	case slices.ContainsFunc(d.Memory, func(c diff.MemoryChange) bool { return c.Decides && c.AtLeast }):
		return []string{"a recording lacks some allocations, because capture was off or records were lost, so its peak is not known"}
	}
	return nil
}

// describeMemory has a sentence for each peak that fails or has changed by 1% or more. Under a check, the GPU's peak always has one.
func (d *Diff) describeMemory() (sentences []string) {
	for _, c := range d.Memory {
		checked := c.Decides && !math.IsInf(d.limits.Memory, 1)
		if c.AtLeast || !checked && math.Abs(c.Percent) < 1 {
			continue
		}
		what := c.Store + " memory"
		if c.Store == model.InTensors.String() {
			what = "memory in tensors"
		}
		text := fmt.Sprintf("The peak of %s went from %s to %s (%+.1f%%)", what, display.Bytes(c.A), display.Bytes(c.B), c.Percent)
		if checked {
			text += fmt.Sprintf(", which %s the limit of %g%%", map[bool]string{true: "fails", false: "is within"}[c.Fails], d.limits.Memory)
		}
		sentences = append(sentences, text+".")
		if c.PoolOfJAX {
			sentences = append(sentences, poolOfJAX)
		}
	}
	return sentences
}
