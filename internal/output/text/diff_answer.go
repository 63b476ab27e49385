package text

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpuspan/gpuspan/internal/analysis/diff"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A namer makes a program's text safe to stand in a sentence.
type namer func(name string) string

func plainName(name string) string { return `"` + display.Label(name) + `"` }

// answer returns a few sentences. The first says whether B is slower.
func (d *Diff) answer(name namer) (sentences []string) {
	if d.Refused() {
		return []string{"These runs cannot be compared."}
	}
	c := d.Decisive()
	first := d.sayChange(c, name)
	if len(d.Incomparable) > 0 {
		first = "These runs cannot be compared soundly, as the warning says. In what there is, " + first
	}
	sentences = append(sentences, first)
	if c != nil && (c.Kind == diff.Step || c.Kind == diff.StepTail) {
		sentences = append(sentences, d.sayCause(c.Verdict, name)...)
	}
	if c != nil && c.Kind != diff.Throughput && c.Kind != diff.Recompilation {
		sentences = append(sentences, d.sayLine(c.Verdict, name)...)
	}
	limit := strconv.FormatFloat(d.limits.Time, 'f', -1, 64) + "%"
	switch {
	case slices.ContainsFunc(d.Changes, func(c diff.Change) bool { return c.Fails }):
		sentences = append(sentences, "The check fails, since it allows "+limit+".")
	case !math.IsInf(d.limits.Time, 1) && d.Fails:
		sentences = append(sentences, "That is within the limit of "+limit+".")
	case !math.IsInf(d.limits.Time, 1):
		sentences = append(sentences, "The check passes, since it allows "+limit+".")
	}
	return append(sentences, d.describeMemory()...)
}

// sayChange puts the decisive change, which may be nil, into a sentence.
func (d *Diff) sayChange(c *diff.Change, name namer) string {
	step, throughput := d.Find(diff.Step), d.Find(diff.Throughput)
	switch {
	case c == nil && throughput != nil:
		return fmt.Sprintf("B is as fast as A: a step takes %s, counting %s.", against(throughput), d.sayOverhead())
	case c == nil && step == nil:
		return "B is as fast as A: no kernel or range that matters changed by more than its spread."
	case c == nil && step.Spread > 10 && math.Abs(step.Percent) > 10:
		return fmt.Sprintf("B cannot be told from A: a step takes %s, but varies by more than that.", against(step))
	case c == nil:
		return fmt.Sprintf("B is as fast as A: a step takes %s.", against(step))
	}
	switch c.Kind {
	case diff.Step:
		return fmt.Sprintf("B is %s: a step takes %s.", howMuch(c), against(c))
	case diff.StepTail:
		return fmt.Sprintf("B's slow steps are %s: p%v is %s. The mean changes by %+.1f%%.", howMuch(c), c.Percentile, against(c), step.Percent)
	case diff.Throughput:
		return fmt.Sprintf("B is %s: a step takes %s, counting %s.", howMuch(c), against(c), d.sayOverhead())
	case diff.Recompilation:
		return fmt.Sprintf("B is %s: repeated compilation takes %s.", c.Verdict, against(c))
	}
	subject := map[string]string{
		diff.Kernel:         name(c.Name),
		diff.Total:          "the sum of all kernels",
		diff.Range:          "the range " + name(c.Name),
		diff.RangeOnGPU:     "the GPU work of the range " + name(c.Name),
		diff.RangeTail:      fmt.Sprintf("p%v of the range %s", c.Percentile, name(c.Name)),
		diff.RangeTailOnGPU: fmt.Sprintf("p%v of the GPU work of the range %s", c.Percentile, name(c.Name)),
	}[c.Kind]
	return fmt.Sprintf("B is %s: %s takes %s (%+.1f%%).", c.Verdict, subject, against(c), c.Percent)
}

func against(c *diff.Change) string {
	return fmt.Sprintf("%s, against %s in A", display.Duration(c.B), display.Duration(c.A))
}

func howMuch(c *diff.Change) string {
	if c.Percent >= 100 {
		return fmt.Sprintf("%.1f times as slow", 1+c.Percent/100)
	}
	return fmt.Sprintf("%.1f%% %s", math.Abs(c.Percent), c.Verdict)
}

// sayOverhead names what one run has much more of than the other: recompilations or interruptions.
func (d *Diff) sayOverhead() string {
	a, b := &d.Steps.A, &d.Steps.B
	compiling, interrupted := float64(b.RecompilationTime-a.RecompilationTime), float64(b.InterruptionTime-a.InterruptionTime)
	if math.Abs(compiling) >= math.Abs(interrupted) {
		return fmt.Sprintf("repeated compilation (%s in B, %s in A)", timeOrNone(b.RecompilationTime), timeOrNone(a.RecompilationTime))
	}
	return fmt.Sprintf("interruptions (%s in B, %s in A)", timeOrNone(b.InterruptionTime), timeOrNone(a.InterruptionTime))
}

var idleMeanings = map[string]string{
	model.IdleLaunch.String():  "between launches",
	model.IdleSync.String():    "after the host's waits for the GPU",
	model.IdleHost.String():    "while the host is away from CUDA",
	model.IdleCompile.String(): "while code is compiled or loaded",
	model.IdleAlloc.String():   "while memory is allocated or freed",
	model.IdleCopy.String():    "during copies that block",
	model.IdlePeer.String():    "in waits for other processes",
}

// sayCause returns a sentence on the largest change within a step that goes the way of the verdict, if there is one.
func (d *Diff) sayCause(verdict string, name namer) []string {
	sign, more := int64(1), "more"
	if verdict == diff.Faster {
		sign, more = -1, "less"
	}
	var largest *diff.Part
	var kernels int64
	for i := range d.PerStep {
		p := &d.PerStep[i]
		if p.Kind == diff.Kernel {
			kernels += sign * (p.B - p.A)
		}
		if largest == nil && p.Kind != diff.Range && p.Changed && sign*(p.B-p.A) > 0 {
			largest = p
		}
	}
	if largest == nil {
		return nil
	}
	change := sign * (largest.B - largest.A)
	switch {
	case kernels > 3*change/2:
		return []string{fmt.Sprintf("Its kernels and copies take %s %s in each step.", display.Duration(kernels), more)}
	case largest.Kind == diff.Idle:
		return []string{fmt.Sprintf("The GPU is idle for %s %s in each step, %s.", display.Duration(change), more, idleMeanings[largest.Name])}
	}
	return []string{fmt.Sprintf("The largest change is %s, which takes %s %s in each step.", name(largest.Name), display.Duration(change), more)}
}
