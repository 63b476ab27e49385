package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxSuspects bounds those that a run remembers.
const maxSuspects = 16

// A queueKey is a stream as calls know it.
type queueKey struct{ context, stream uint32 }

// outcomes is the part of a process that knows how far each stream has got.
type outcomes struct {
	finished  map[queueKey]int64   // all launched before this; [event.NoStream] stands for every stream
	suspected map[queueKey]suspect // its latest
	untimed   []*callNode          // since the last watermark
}

type suspect struct {
	launched int64
	*model.Pending
}

func (p *process) waited(c *call) {
	if c.op == event.OpDeviceSync || c.op == event.OpStreamSync && c.queue.stream != event.NoStream {
		p.finished = put(p.finished, c.queue, c.time)
	}
}

func (p *process) finishedBefore(key queueKey) int64 {
	return max(p.finished[key], p.finished[queueKey{key.context, event.NoStream}])
}

func (p *process) hasFinished(l *callNode) bool {
	return l.Returned != 0 && l.Returned <= p.finishedBefore(l.queue)
}

// cameUntimed names a graph's launch for the first of its nodes that has no times.
func (p *process) cameUntimed(l *callNode, e *event.Work) {
	if e.Op == event.OpKernel && (l.symbol == "" || e.Node < l.node) {
		l.symbol, l.node = e.Kernel.Name, e.Node
	}
	if !l.untimed {
		l.untimed, p.untimed = true, append(p.untimed, l)
	}
}

func (p *process) judgeUntimed() {
	slices.SortFunc(p.untimed, func(a, b *callNode) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID)) })
	for _, l := range p.untimed {
		p.judge(l, true)
	}
	p.untimed = emptied(p.untimed)
}

// awaited reports whether some of l's work, which is in the queue, may be still to come.
func (p *process) awaited(l *callNode) bool {
	return !l.settled && !l.optional && !l.untimed && (!l.reported || l.Op == event.OpGraph && !p.hasFinished(l))
}

// judgeAwaited is for when no more work will come.
func (p *process) judgeAwaited(blame bool) {
	awaited := slices.DeleteFunc(slices.Clone(p.queue), func(l *callNode) bool { return !p.awaited(l) })
	if p.unreported+uint64(len(awaited)) <= p.lostWork {
		return // they ran, and their records were lost
	}
	for _, l := range awaited {
		p.judge(l, blame)
	}
}

// judge gives l an outcome. Launches must be judged in order.
func (p *process) judge(l *callNode, blame bool) {
	outcome := model.Unknown
	earlier, followsSuspect := p.suspected[l.queue]
	switch {
	case p.hasFinished(l):
		outcome = model.Finished
	case !blame || l.queue.stream == event.NoStream:
	case followsSuspect && earlier.launched >= p.finishedBefore(l.queue):
		earlier.Later++
	default:
		s := suspect{l.Time, &model.Pending{Name: p.c.launchName(l), Range: l.in, Process: p.String(), Age: p.now - l.Time}}
		outcome, p.suspected = model.Suspect, put(p.suspected, l.queue, s)
		if all := &p.c.command.Suspects; len(*all) < maxSuspects {
			*all = append(*all, s.Pending)
		}
	}
	if l.released {
		called := l
		l = p.c.pool.newLaunch()
		l.ID, l.Time, l.Returned, l.thread = called.ID.Derive(0, 0), called.Time, called.Returned, called.thread
		l.Thread, l.Stream = called.Thread, called.Stream
		l.Op, l.symbol, l.queue, l.settled, l.optional = called.Op, called.symbol, called.queue, true, true
		p.strays = append(p.strays, stray{l, cmp.Or(called.late, &p.unseen), l.Time})
		p.held++
	}
	l.Outcome, l.Name = outcome, p.c.launchName(l)
}

func (c *Correlator) launchName(l *callNode) string {
	switch {
	case l.symbol != "" || l.Op == event.OpKernel:
		return c.namesOf(l.symbol).Short
	case l.Op == event.OpMemcpy:
		return "memcpy"
	}
	return naming.Work(l.Op, event.Copy{})
}
