package page

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	maxBars    = 40_000 // in all strips together
	maxSeries  = 64     // of one process's requests
	callerSpan = "(caller's span)"
)

// A turn is a step or a request.
type turn struct {
	id         itemID
	series     *series
	index      uint64 // of a step
	start, end int64  // since 1970
	from, to   int64  // the calls that are a step's own, on its process's clock
	longest    int64  // a range whose calls are further apart than this is around several steps
	steady     bool   // its time counts
}

func (t *turn) duration() int64 { return t.end - t.start }

// A series is the steps of one loop, or the requests of one pattern, in one process. The page has a strip for each.
type series struct {
	process *process
	loop    *model.Loop // nil for requests
	pattern string
	turns   []turn // those of a loop are filled in by finishSeries
	count   uint64 // as the report gives it, which includes any steps from before the loop was found
	main    bool   // it is the report's main loop
	typical *turn  // the steady one with the median duration
	group   int    // how many turns share a bar, which shows the slowest
	bars    []*turn
}

// Stepped implements [model.StepObserver]. It gives each process a lane with its steps, their long idle gaps, and the code behind those.
func (t *Timeline) Stepped(from *model.Process, s *model.Stretch) {
	p := t.process(from)
	lane := trackKey{process: p, kind: stepTrack}
	p.working.Start, p.working.End = cmp.Or(p.working.Start, p.Date(s.Start)), p.Date(s.End)
	add := func(style int32, start, end int64, parent itemID, values ...int64) itemID {
		it := t.itemOf(lane, style, start, end)
		it.parent, it.values, it.firstCall, it.lastCall = parent, values, s.From, s.From
		if len(values) > 0 { // only the step has values
			it.note = communicationNote(s)
		}
		return t.add(&it)
	}
	var step itemID
	if s.Loop != nil {
		key := styleKey{style: style{Name: "GPU step", Kind: "step", Detail: fmt.Sprintf("Phase: %s.", s.Phase)}}
		from, to := max(s.From, p.Job.Time), min(s.To, s.End) // the first and the last stretch are open-ended
		step = add(t.styles.of(key, nil), s.Start, s.End, 0, append([]int64{s.Busy, int64(s.Index), from - s.Start, to - s.End}, s.Idle[:]...)...)
		if p.loops[s.Loop.Number] == nil {
			lazy.Set(&p.loops, s.Loop.Number, t.newSeries(&series{process: p, loop: new(*s.Loop)}))
		}
		p.steps = append(p.steps, turn{
			id: step, series: p.loops[s.Loop.Number], index: s.Index, start: p.Date(s.Start), end: p.Date(s.End), from: s.From, to: s.To, steady: s.Phase == model.Steady,
		})
	}
	for i := range s.Gaps {
		g := &s.Gaps[i]
		if g.Cause == model.Untraced {
			p.addUntraced(g.Start, g.End)
		} else {
			add(t.styles.of(gapStyle(g), g.Stack), g.Start, g.End, step)
		}
	}
	for i := range s.Spells {
		spell := &s.Spells[i]
		if spell.Stack != nil && spell.Time > 0 {
			add(t.styles.of(spellStyle(spell), spell.Stack), spell.Start, spell.Start+spell.Time, step)
		}
	}
}

func (t *Timeline) newSeries(s *series) *series {
	t.series = append(t.series, s)
	return s
}

// standsForRequest reports whether r is a caller's span that has GPU work, but no range of its own.
func standsForRequest(r *model.Range) bool {
	return r.Proxy && r.Kind <= model.Started && len(r.Ranges) == 0 && r.Ops > 0
}

// isRequest reports whether r's name says that it is a request.
func (t *Timeline) isRequest(r *model.Range) bool {
	if !r.IsRange() || r.Source != naming.Program {
		return standsForRequest(r)
	}
	return t.requestNames.Get(memo.Text(r.Name), r.Name, func() bool { return naming.IsRequest(r.Name) })
}

func (t *Timeline) addRequest(p *process, r *model.Range, id itemID, it *item) {
	pattern := callerSpan
	if r.IsRange() {
		pattern = t.styles.patterns.Of(r.Label)
	}
	s := p.requests[pattern]
	if s == nil {
		if len(p.requests) >= maxSeries {
			return
		}
		s = t.newSeries(&series{process: p, pattern: strings.Clone(display.Prefix(pattern, 256))})
		lazy.Set(&p.requests, strings.Clone(pattern), s)
	}
	// As in the findings, a request lasts at least as long as its work, and the very first is a warm-up.
	s.turns = append(s.turns, turn{id: id, series: s, start: it.start, end: max(it.end, it.start+r.Busy), steady: len(s.turns) > 0 && !r.Unfinished && !r.Untraced})
}

// finishSeries chooses each strip's bars and typical turn, and puts the strips that matter most first.
func (t *Timeline) finishSeries(loops []analysis.Loop, origin int64) {
	var count int
	for _, p := range t.processes {
		p.measureStreaks()
		for _, step := range p.steps {
			step.series.turns = append(step.series.turns, step)
		}
	}
	for _, s := range t.series {
		count += len(s.turns)
	}
	for _, s := range t.series {
		slices.SortStableFunc(s.turns, func(a, b turn) int { return cmp.Compare(a.start, b.start) })
		s.count = uint64(len(s.turns))
		i := slices.IndexFunc(loops, func(l analysis.Loop) bool { return s.is(&l, origin) })
		if i >= 0 {
			s.main, s.count = loops[i].Main, loops[i].Count
		}
		s.group = 1 + (count-1)/maxBars
		for group := range slices.Chunk(pointersTo(s.turns), s.group) {
			s.bars = append(s.bars, slices.MaxFunc(group, byDuration))
		}
		steady := slices.DeleteFunc(pointersTo(s.turns), func(t *turn) bool { return !t.steady })
		slices.SortStableFunc(steady, byDuration)
		if len(steady) > 0 {
			s.typical = steady[(len(steady)-1)/2]
		}
	}
	importance := func(s *series) int {
		switch {
		case s.main:
			return 0
		case s.loop == nil:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(t.series, func(a, b *series) int {
		return cmp.Or(importance(a)-importance(b), cmp.Compare(a.process.Place.Rank, b.process.Place.Rank), len(b.turns)-len(a.turns))
	})
}

func byDuration(a, b *turn) int { return cmp.Compare(a.duration(), b.duration()) }

func pointersTo(turns []turn) (pointers []*turn) {
	for i := range turns {
		pointers = append(pointers, &turns[i])
	}
	return pointers
}

// is reports whether s holds the steps of one of the report's loops.
func (s *series) is(l *analysis.Loop, origin int64) bool {
	return s.loop != nil && l.Launches == s.loop.Launches && l.Range == s.loop.Range && l.Process == s.process.String() &&
		s.turns[0].start-origin < l.End && l.Start < s.turns[len(s.turns)-1].end-origin
}

// measureStreaks sets [turn.longest] as the report's tables do: to the longest of the steady steps that follow each other directly.
func (p *process) measureStreaks() {
	for rest := p.steps; len(rest) > 0; {
		n, longest := 1, rest[0].to-rest[0].from
		for ; n < len(rest) && rest[0].steady && rest[n].steady && rest[n].series == rest[0].series && rest[n].from == rest[n-1].to; n++ {
			longest = max(longest, rest[n].to-rest[n].from)
		}
		for i := range n {
			rest[i].longest = longest
		}
		rest = rest[n:]
	}
}

// stepOf returns the step that an item belongs to, or nil.
func (p *process) stepOf(it *item) *turn {
	i := sort.Search(len(p.steps), func(i int) bool { return p.steps[i].from > it.firstCall }) - 1
	if i < 0 || it.firstCall >= p.steps[i].to || it.lastCall-it.firstCall > p.steps[i].longest {
		return nil
	}
	return &p.steps[i]
}

// counts reports whether t, which may be nil, is one of the steps that the report's tables per step cover.
func (t *turn) counts() bool { return t != nil && t.steady && t.series.main }

func (s *series) title() string {
	title := display.Counted(s.count, "step")
	if s.loop == nil {
		title = fmt.Sprintf(`%s, "%s"`, display.Counted(s.count, "request"), display.Label(s.pattern))
	} else if !s.main {
		title += " of another loop"
	}
	if s.group > 1 {
		title += fmt.Sprintf("; a bar is the slowest of %d", s.group)
	}
	return title
}
