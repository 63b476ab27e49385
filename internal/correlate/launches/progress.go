package launches

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxStreams bounds each table of streams. A table that is full starts afresh.
const maxStreams = 1 << 14

// A Stream identifies a stream as calls know it, which is without its device.
type Stream struct{ Context, ID uint32 }

// A Verdict says what became of a launch whose work will never be timed.
type Verdict struct {
	Call    *Call
	Outcome model.Outcome
	// Suspect is set if the outcome is [model.Suspect]. The table keeps its Later field up to date, and
	// leaves the other fields to the receiver.
	Suspect *model.Pending
}

// progress knows how far each stream has got, and judges by that the launches whose work has no times.
type progress struct {
	finished map[Stream]int64   // all that was launched before this time has finished; [event.NoStream] stands for every stream
	suspects map[Stream]suspect // the latest on each stream
	untimed  []*Call            // the launches that await a verdict
}

type suspect struct {
	launched int64
	pending  *model.Pending
}

func setForStream[V any](m *map[Stream]V, stream Stream, value V) {
	if *m == nil || len(*m) > maxStreams {
		*m = map[Stream]V{}
	}
	(*m)[stream] = value
}

// finish says that all the work launched on a stream before the given time has finished.
func (p *progress) finish(stream Stream, before int64) { setForStream(&p.finished, stream, before) }

func (p *progress) finishedBefore(stream Stream) int64 {
	return max(p.finished[stream], p.finished[Stream{stream.Context, event.NoStream}])
}

func (p *progress) hasFinished(c *Call) bool {
	return c.Returned != 0 && c.Returned <= p.finishedBefore(c.stream())
}

// cameUntimed takes a record without times. A graph's launch is named for the first such node.
func (p *progress) cameUntimed(c *Call, e *event.Work) {
	if e.Op == event.OpKernel && (c.symbol == "" || e.Node < c.node) {
		c.symbol, c.node = e.Kernel.Name, e.Node
	}
	if c.Outcome == 0 {
		c.Outcome = model.Unknown // until the verdict
		p.untimed = append(p.untimed, c)
	}
}

// judgeUntimed sorts first, so that nothing depends on the order of CUPTI's records.
func (p *progress) judgeUntimed(verdict func(Verdict)) {
	slices.SortFunc(p.untimed, func(a, b *Call) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID)) })
	for _, c := range p.untimed {
		verdict(p.judge(c, true))
	}
	p.untimed = nil
}

// judge must be given launches in the order in which they were made. If blame is true, the oldest
// unfinished launch on each stream becomes a suspect.
func (p *progress) judge(c *Call, blame bool) Verdict {
	stream := c.stream()
	earlier, followsSuspect := p.suspects[stream]
	switch {
	case p.hasFinished(c):
		return Verdict{Call: c, Outcome: model.Finished}
	case !blame || stream.ID == event.NoStream:
	case followsSuspect && earlier.launched >= p.finishedBefore(stream):
		earlier.pending.Later++
	default:
		s := suspect{c.Time, new(model.Pending)}
		setForStream(&p.suspects, stream, s)
		return Verdict{Call: c, Outcome: model.Suspect, Suspect: s.pending}
	}
	return Verdict{Call: c, Outcome: model.Unknown}
}
