package narrow

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A stretch that is partly in scope is held until the traces with its events have come, since only those say
// which part. These bound the wait, and the number of a process's stretches that wait.
const (
	maxHold = int64(15 * time.Second)
	maxHeld = 1 << 16
)

// A process is what a Filter keeps of one. Its times are the process's own.
type process struct {
	*model.Process
	origin int64 // when the earliest run began
	window interval.Interval
	onHost interval.Interval // the window, begun early enough for the calls of its first step

	held     []model.Stretch
	untraced backlog

	// These hold what has not been counted for a stretch yet. All but the first are of what is in scope.
	allWork     queue[struct{}]
	ownWork     queue[piece]
	stalls      queue[model.StallKind]
	rangesOnGPU queue[struct{}] // each from its first work to its last
	rangesOpen  queue[struct{}] // on the host

	container     *model.Range // the latest in scope
	containerWork int64        // when its latest work ended
}

// holds reports whether all of s is within the scope's times.
func (p *process) holds(s *model.Stretch) bool {
	return p.window.Start <= s.Start && s.End <= p.window.End
}

// A piece is what a [model.Usage] needs of a piece of work, besides its times.
type piece struct {
	bytes           uint64
	class           stats.Class
	pageable        bool
	launches, graph bool // it is the first of its launch, and that is of a graph
}

func (f *Filter) pieceOf(l *model.Launch, i int) piece {
	w := &l.Work[i]
	return piece{bytes: w.Bytes, class: stats.ClassOf(w), pageable: w.WorthPinning(), launches: i == 0, graph: i == 0 && l.Op == event.OpGraph}
}

// noteExtent notes where a range in scope is, or a trace within one.
func (p *process) noteExtent(t *model.Trace, e extent) {
	if len(t.Containers) > 0 {
		container := t.Containers[len(t.Containers)-1]
		e.host.Start = max(container.Start, p.window.Start)
		if container == p.container {
			e.work.Start = min(e.work.Start, p.containerWork)
		}
		if e.work.Start <= e.work.End {
			p.container, p.containerWork = container, e.work.End
		}
	}
	p.rangesOpen.add(e.host, struct{}{})
	if e.work.Start <= e.work.End {
		p.rangesOnGPU.add(e.work, struct{}{})
	}
}

// Stepped implements [model.StepObserver].
func (f *Filter) Stepped(from *model.Process, s *model.Stretch) {
	p := f.process(from)
	if s.End <= p.window.Start || s.Start >= p.window.End {
		return
	}
	if p.holds(s) && s.Loop != nil {
		p.onHost.Start = min(p.onHost.Start, s.From)
	}
	p.held = append(p.held, *s)
	held := &p.held[len(p.held)-1]
	held.Gaps, held.Places, held.Spells, held.Copiers = slices.Clone(s.Gaps), slices.Clone(s.Places), slices.Clone(s.Spells), slices.Clone(s.Copiers)
	held.Exchanges = slices.Clone(s.Exchanges)
	f.release(p, p.untraced.earliest())
}

// release passes on the held stretches whose calls were all made before traced, and those that need no traces.
func (f *Filter) release(p *process, traced int64) {
	for len(p.held) > 0 {
		s := &p.held[0]
		whole := f.scope.Range == "" && p.holds(s)
		if !whole && s.To >= traced && traced != math.MaxInt64 && len(p.held) < maxHeld {
			return
		}
		found := p.take(s)
		if whole || p.narrow(s, &found, f.scope.Range != "") {
			for _, follower := range f.followers {
				follower.Stepped(p.Process, s)
			}
		}
		p.held = p.held[1:]
	}
}

// contents is what a process's queues held for one stretch. Its lists are merged.
type contents struct {
	model.Usage          // without idle time
	allWork, onGPU, open []interval.Interval
	begins               bool // a range in scope was open during the stretch's calls
}

func (p *process) take(s *model.Stretch) (c contents) {
	span := interval.Interval{Start: s.Start, End: s.End}
	for _, e := range p.stalls.before(s.To) {
		amount := model.Amount{Count: 1, Time: e.End - e.Start}
		switch {
		case e.Start < s.From:
		case e.value.Loads():
			c.Loads.Add(amount)
		case e.value == model.Allocation || e.value == model.BlockingFree:
			c.Allocations.Add(amount)
		default:
			c.Waits.Add(amount)
		}
	}
	_, c.Busy = interval.Merge(p.ownWork.within(span, func(e *entry[piece]) { c.addWork(e) }))
	c.allWork, _ = interval.Merge(p.allWork.within(span, nil))
	c.onGPU, _ = interval.Merge(p.rangesOnGPU.within(span, nil))
	c.open, _ = interval.Merge(p.rangesOpen.within(span, func(*entry[struct{}]) { c.begins = true }))
	return c
}

func (c *contents) addWork(e *entry[piece]) {
	amount := model.Amount{Count: 1, Time: e.End - e.Start, Bytes: e.value.bytes}
	[stats.Classes]*model.Amount{stats.Compute: &c.Kernels, stats.Communication: &c.Collectives, stats.Copy: &c.Copies}[e.value.class].Add(amount)
	if e.value.pageable {
		c.Pageable.Add(amount)
	}
	if e.value.launches {
		c.Launches++
	}
	if e.value.graph {
		c.Graphs++
	}
}

// narrow leaves of s the time in which work in scope ran, and the idle time within the scope, and reports
// whether anything is left. A step that an edge of the window cuts is no step any more.
//
// Within a range, idle time is every gap between the range's first work and its last, and the long gaps while
// it was open. Short gaps while it was open are of earlier ranges' work, which the GPU had yet to finish.
func (p *process) narrow(s *model.Stretch, c *contents, byRange bool) bool {
	if !p.holds(s) {
		s.Phase, s.Loop, s.Index = model.NoStep, nil, 0
	}
	span, _ := cut(s.Start, s.End, p.window)
	if !byRange {
		c.onGPU = []interval.Interval{span}
	}
	_, working := interval.Merge(slices.Clone(c.allWork))
	_, either := interval.Merge(slices.Concat(c.onGPU, c.allWork))
	short := either - working // all the idle time within c.onGPU, so far
	scope, _ := interval.Merge(slices.Concat(c.onGPU, c.open))

	u, others := c.Usage, s.Idle
	var gaps []model.Gap
	for _, g := range s.Gaps {
		for _, part := range overlaps(scope, g) {
			u.Idle[g.Cause] += part.End - part.Start
			if part.End-part.Start >= model.MinGap {
				gaps = append(gaps, placed(part, g, s.Spells))
			}
		}
		for _, part := range overlaps(c.onGPU, g) {
			short -= part.End - part.Start
		}
		others[g.Cause] = max(others[g.Cause]-(g.End-g.Start), 0)
	}
	shareOut(&u.Idle, max(short, 0), &others)
	if stats.Length(&u) == s.Duration() && u.Busy == s.Busy {
		return true
	}
	narrowPlaces(s, &u, scope)
	u.Late = int64(float64(s.Late) * min(float64(u.Idle[model.IdleLaunch])/float64(max(s.Idle[model.IdleLaunch], 1)), 1))
	u.Exposed, s.Exchanges = min(u.Collectives.Time, max(u.Busy-u.Kernels.Time-u.Copies.Time, 0)), nil
	s.Usage, s.Gaps, s.Start, s.End = u, gaps, span.Start, span.Start+stats.Length(&u)
	return s.Duration() > 0 || c.begins && s.Loop != nil
}

// overlaps returns the parts of g that are within some merged intervals.
func overlaps(merged []interval.Interval, g model.Gap) (parts []model.Gap) {
	for _, i := range merged {
		if within, ok := cut(g.Start, g.End, i); ok {
			part := g
			part.Start, part.End = within.Start, within.End
			parts = append(parts, part)
		}
	}
	return parts
}

// shareOut adds ns to idle, divided among the causes as weights is. A stretch does not list its short gaps,
// so the causes of some of them are taken to be those of them all.
func shareOut(idle *[model.Causes]int64, ns int64, weights *[model.Causes]int64) {
	var total int64
	for _, weight := range weights {
		total += weight
	}
	for cause, weight := range weights {
		if weight > 0 {
			part := int64(math.Round(float64(ns) * float64(weight) / float64(total)))
			idle[cause], ns, total = idle[cause]+part, ns-part, total-weight
		}
	}
	idle[model.IdleLaunch] += ns
}
