package correlate

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file gives the launches of autograd's threads the line that began the backward pass. The calling thread
// waits meanwhile, so its samples show that line.
//
// A launch between two samples of one line has that line. Before the first sample and after the last, another
// pass might be running. But loss.backward() begins by filling the loss's gradient with ones. So if the thread's
// latest launch is a fill, the whole time until its next call counts as one pass, unless samples have disproved that.

// maxUnconfirmed bounds the launches that wait for the next sample. The older half is given up at that bound.
const maxUnconfirmed = 1 << 12

// backwardCallers holds a process's part in this file.
type backwardCallers struct {
	unconfirmed []unconfirmedLaunch // in the order of time
	mingled     bool                // one pass has been seen to follow another with no call between them
	lines       memo.Cache[*event.Stack, *event.Stack]
}

// An unconfirmedLaunch is one whose line the next sample may give, or take back. The call may have been reused since.
type unconfirmedLaunch struct {
	call *launches.Call
	id   model.SpanID
}

// A backwardCaller is what is known of a thread since its latest call.
type backwardCaller struct {
	kernel string       // of its latest launch, unless it has been seen outside a backward pass since
	filled bool         // kernel has been found to be a fill
	line   *event.Stack // where it began the pass in which it was last seen, or nil
	since  int64        // the time of that sight, or else of its latest call
}

func beginsBackward(f *event.Frame) bool {
	return (f.Function == "backward" || f.Function == "grad") && strings.HasSuffix(f.File, "torch/autograd/__init__.py")
}

// lineOf returns the frames that are outside the backward pass, or nil if the stack is not in one.
func (b *backwardCallers) lineOf(stack *event.Stack) *event.Stack {
	if stack == nil {
		return nil
	}
	return b.lines.Get(memo.Address(stack), stack, func() *event.Stack {
		for i := len(stack.Frames) - 2; i >= 0; i-- {
			if beginsBackward(&stack.Frames[i]) {
				return &event.Stack{Frames: stack.Frames[i+1:], Truncated: stack.Truncated}
			}
		}
		return nil
	})
}

// sameLine compares two results of lineOf. A deep stack may have lost more of its outer frames than another.
func sameLine(a, b *event.Stack) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	n := min(len(a.Frames), len(b.Frames))
	return slices.Equal(a.Frames[:n], b.Frames[:n])
}

func (c *backwardCaller) hasFilled() bool {
	if c.kernel != "" {
		c.kernel, c.filled = "", strings.Contains(c.kernel, "FillFunctor")
	}
	return c.filled
}

// noteCall takes a call of a thread that is not autograd's.
func (b *backwardCallers) noteCall(t *thread, e *event.Call) {
	t.backward = backwardCaller{kernel: e.Kernel, line: b.lineOf(e.Stack), since: e.Time}
}

// forget is called when calls may have been missed.
func (b *backwardCallers) forget(p *process) {
	for _, t := range p.helpers.launchingThreads() {
		t.backward = backwardCaller{since: p.now}
	}
	b.unconfirmed = emptied(b.unconfirmed)
}

// rivalled reports whether a thread other than t may be in a backward pass of another line.
func (b *backwardCallers) rivalled(p *process, t *thread) bool {
	return slices.ContainsFunc(p.helpers.launchingThreads(), func(other *thread) bool {
		c := &other.backward
		return other != t && !other.ended && (c.line != nil || c.hasFilled()) && !sameLine(c.line, t.backward.line)
	})
}

// attribute takes the own stack of a call or a range of one of autograd's threads.
func (b *backwardCallers) attribute(p *process, own attribution) attribution {
	var line *event.Stack
	for _, t := range p.helpers.launchingThreads() {
		if t.backward.line != nil && !t.ended {
			if !b.mingled && t.backward.hasFilled() && !b.rivalled(p, t) {
				line = t.backward.line
			}
			break
		}
	}
	switch {
	case runsProgram(own.stack): // the launches that it would stand for have the caller's line
		own.byChance = own.byChance && line == nil
	case line != nil:
		own = attribution{stack: line, awaits: true}
	default:
		own.awaits = true
	}
	return own
}

// await takes a launch whose attribution awaits its line.
func (b *backwardCallers) await(c *launches.Call) {
	if len(b.unconfirmed) == maxUnconfirmed {
		b.unconfirmed = slices.Delete(b.unconfirmed, 0, maxUnconfirmed/2)
	}
	b.unconfirmed = append(b.unconfirmed, unconfirmedLaunch{c, c.ID})
}

// noteSample takes a sample of a thread that is in no call.
func (b *backwardCallers) noteSample(p *process, t *thread, e *event.Sample) {
	if e.Stack == nil || e.Age != 0 || t.isAutograd() {
		return
	}
	c, line := &t.backward, b.lineOf(e.Stack)
	earlier, since := c.line, c.since
	c.line, c.since = line, e.Time
	switch {
	case line == nil:
		c.kernel, c.filled = "", false
	case earlier != nil && !sameLine(earlier, line):
		b.mingled = true
		b.settle(since, nil)
	case (earlier != nil || c.hasFilled() && !b.mingled) && !b.rivalled(p, t):
		b.settle(since, line)
	}
}

// settle gives a stack, which may be nil, to the unconfirmed launches from that time on.
func (b *backwardCallers) settle(since int64, stack *event.Stack) {
	for _, u := range b.unconfirmed {
		if u.call.ID == u.id && u.call.Time >= since {
			u.call.Stack, u.call.ByChance = stack, false
		}
	}
	clear(b.unconfirmed)
	b.unconfirmed = b.unconfirmed[:0]
}
