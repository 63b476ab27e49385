package page

import (
	"cmp"
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Timeline gathers a run's traces and steps. The zero value is ready to use, and must be closed.
type Timeline struct {
	// From is how long after the start of the run the detail begins, other than that which the page points at.
	From time.Duration

	log    log
	styles styles
	budget int64 // the most detail, by [item.weight]; 0 for the default

	tracks    []*track
	byKey     map[trackKey]*track
	processes map[*model.Process]*process
	series    []*series
	runs      []*run
	runsByJob map[*job.Start]*run

	first, last int64 // of all items

	// A container comes after its contents, so they name it by a position in containerIDs.
	containers   map[*model.Range]itemID
	containerIDs []itemID

	pending []item // of the trace that is being added
	charts  charts

	requestNames memo.Cache[string, bool]
}

// Close removes the temporary file of a long run.
func (t *Timeline) Close() {
	if t.log.file != nil {
		_ = t.log.file.Close()
	}
}

// Add takes a trace.
func (t *Timeline) Add(trace *model.Trace) {
	t.followRun(trace)
	if trace.Root.Kind == model.ProcessSpan {
		return
	}
	position, isContainer := t.containers[trace.Root]
	delete(t.containers, trace.Root)
	first := t.log.count + 1
	t.gather(trace)
	if isContainer && trace.Root.IsRange() {
		t.containerIDs[position-1] = first
	}
	for i := range t.pending {
		t.add(&t.pending[i])
	}
}

// outermostParent returns the parent of the items at the top of a trace.
func (t *Timeline) outermostParent(trace *model.Trace) itemID {
	if len(trace.Containers) == 0 {
		return 0
	}
	container := trace.Containers[0]
	if t.containers[container] == 0 {
		t.containerIDs = append(t.containerIDs, 0)
		lazy.Set(&t.containers, container, itemID(len(t.containerIDs)))
	}
	return -t.containers[container]
}

// gather fills t.pending with an item for everything in a trace.
func (t *Timeline) gather(trace *model.Trace) {
	// A scope is a range that the walk is in.
	type scope struct {
		parent                   itemID // of what is directly in it
		own                      int    // its position in t.pending, or -1
		firstCall, lastCall, end int64  // of the launches in its subtree, and of their work
		inRequest                bool
	}
	p, scopes := t.process(trace.Process), []scope{{parent: t.outermostParent(trace)}}
	top := func() *scope { return &scopes[len(scopes)-1] }
	onHost := func(thread *model.Thread, key styleKey, stack *event.Stack, start, end int64, note string) {
		it := t.itemOf(trackKey{process: p, thread: thread}, t.styles.of(key, stack), start, end)
		it.parent, it.note = top().parent, note
		t.pending = append(t.pending, it)
	}
	t.pending = t.pending[:0]
	trace.Walk(&model.Visitor{
		Enter: func(r *model.Range) {
			next := scope{parent: top().parent, own: -1, firstCall: math.MaxInt64, lastCall: math.MinInt64, inRequest: top().inRequest}
			if r.IsEvent() || standsForRequest(r) {
				key, note := t.styles.ofRange(p.Process, r)
				onHost(r.Thread, key, r.Stack, r.Start, r.End, note)
				next.own, next.parent = len(t.pending)-1, t.log.count+itemID(len(t.pending))
				busy, _ := stats.Busy(r)
				t.pending[next.own].values, t.pending[next.own].lastCall = []int64{busy}, r.End
			}
			next.inRequest = next.inRequest || next.own >= 0 && t.isRequest(r)
			scopes = append(scopes, next)
		},
		Mark: func(_ *model.Range, m *model.Mark) {
			onHost(m.Thread, markStyle(p.Process, m), m.Stack, m.Time, m.Time, noteOf(m.Name, &m.Annotation, ""))
		},
		Stall: func(_ *model.Range, s *model.Stall) { onHost(s.Thread, stallStyle(s), s.Stack, s.Time, s.Returned, "") },
		Launch: func(_ *model.Range, l *model.Launch) {
			if l.Outcome != 0 {
				onHost(l.Thread, untimedStyle(l), l.Stack, l.Time, max(l.Returned, l.Time), "")
			}
			s := top()
			s.firstCall, s.lastCall = min(s.firstCall, l.Time), max(s.lastCall, l.Time)
			for i := range l.Work {
				it := t.workItem(p, l, &l.Work[i])
				it.parent, s.end = s.parent, max(s.end, it.end)
				t.pending = append(t.pending, it)
			}
		},
		Leave: func(r *model.Range) {
			s := *top()
			scopes = scopes[:len(scopes)-1]
			outer := top()
			outer.firstCall, outer.lastCall, outer.end = min(outer.firstCall, s.firstCall), max(outer.lastCall, s.lastCall), max(outer.end, s.end)
			if s.own < 0 {
				return
			}
			it := &t.pending[s.own]
			it.to = max(it.end, s.end)
			if s.firstCall <= s.lastCall {
				it.firstCall, it.lastCall = s.firstCall, s.lastCall
			}
			if s.inRequest && !outer.inRequest {
				t.addRequest(p, r, s.parent, it)
			}
		},
	})
}

func (t *Timeline) workItem(p *process, l *model.Launch, w *model.Work) item {
	it := t.itemOf(trackKey{process: p, kind: streamTrack, stream: w.Lane()}, t.styles.ofWork(l, w), w.Start, w.End)
	it.firstCall, it.lastCall, it.note = l.Time, l.Time, collectiveNote(l, w)
	if l.Thread != nil {
		it.from = min(p.Date(l.Time), it.start)
		t.track(trackKey{process: p, thread: l.Thread}).launches++
	}
	if w.Bytes > 0 {
		it.values = []int64{int64(w.Bytes)}
	}
	return it
}

// itemOf takes times on the process's clock.
func (t *Timeline) itemOf(where trackKey, style int32, start, end int64) item {
	from, to := where.process.Date(start), where.process.Date(max(start, end))
	return item{start: from, end: to, from: from, to: to, firstCall: start, lastCall: start, track: t.track(where).index, style: style}
}

func (t *Timeline) add(it *item) itemID {
	t.first, t.last = min(cmp.Or(t.first, it.from), it.from), max(t.last, it.to)
	return t.log.add(it)
}

// weight is about how many plain items would take as much room in the page.
func (it *item) weight() int64 { return int64(1 + len(it.values)/4 + len(it.note)/32) }
