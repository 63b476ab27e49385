package analysis

import (
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// maxSeries bounds the series of one process, and maxAllSeries those of all processes.
	maxSeries, maxAllSeries = 256, 4096
	// warmUpTurns is how many of the first turns may load and compile without that being a fault.
	warmUpTurns = 3
	// callersSpan names a caller's span, whose own name the traced process does not know.
	callersSpan = "(caller's span)"
)

// A series holds one process's outermost ranges of one pattern that are in no step, such as its requests.
type series struct {
	pattern  string
	requests bool    // the name says that each range serves a request
	around   *series // of the range around them, if they are outermost only once that range is disregarded

	count    uint64
	turns    histogram          // without the warm-up
	own      stats.Distribution // their durations without waits
	first    turn
	warmedUp int64 // when the first turns had ended
	loading  loadingTurns
	latest   []stay // the latest turns, in any order
}

// loadingTurns sums up the turns after the warm-up that loaded code.
type loadingTurns struct {
	sum
	latest turn
}

// rangeNames says what the names of ranges mean. The zero value is ready to use.
type rangeNames struct {
	patterns  naming.Patterns
	byName    memo.Cache[string, *rangeName]
	byPattern memo.Table[string, *rangeName]
}

type rangeName struct {
	pattern         string
	waits, requests bool
}

var unnamedRequest = &rangeName{pattern: callersSpan, requests: true}

func (n *rangeNames) of(r *model.Range) *rangeName {
	if r.Proxy {
		return unnamedRequest
	}
	return n.byName.Get(memo.Text(r.Name), r.Name, func() *rangeName {
		pattern := n.patterns.Of(r.Label)
		name, known := n.byPattern.Get(pattern)
		if !known {
			name = &rangeName{pattern: strings.Clone(pattern), waits: naming.IsWait(pattern), requests: naming.IsRequest(r.Name)}
			n.byPattern.Put(name.pattern, name, len(pattern), 1<<20)
		}
		return name
	})
}

// addTurns counts the outermost of the program's ranges in r's subtree. A range that has occurred only a few
// times may be a wrapper such as "main", so the ranges in it are counted too.
func (w *Watch) addTurns(p *watched, r *model.Range, around *series) {
	standsForRequest := r.Proxy && r.Kind <= model.Started && len(r.Ranges) == 0 && r.Ops > 0
	if r.IsRange() && r.Source == naming.Program || standsForRequest {
		around = w.addTurn(p, r, around)
		if around == nil || around.requests || around.count >= minTurns {
			return
		}
	} else if r.IsRange() {
		return
	}
	for _, child := range r.Ranges {
		w.addTurns(p, child, around)
	}
}

// addTurn returns the series that it counted r in, or nil if there is none.
func (w *Watch) addTurn(p *watched, r *model.Range, around *series) *series {
	name := w.names.of(r)
	if name.waits || around != nil && p.usesGPU && !name.requests {
		return nil
	}
	s := p.series[name.pattern]
	if s == nil {
		if len(p.series) >= maxSeries || w.series >= maxAllSeries || naming.Weight(name.pattern) > 1 {
			return nil
		}
		s = &series{pattern: name.pattern, requests: name.requests, around: around}
		lazy.Set(&p.series, name.pattern, s)
		w.series++
		w.list(p)
	}
	if !r.Untraced && !r.Unfinished {
		u := model.Usage{Busy: r.Busy, Launches: r.Ops}
		w.addStalls(&u, r)
		s.add(r, &u)
	}
	return s
}

// addStalls adds the waits and loads in r's subtree to u. A range counts as a wait if its name says so.
func (w *Watch) addStalls(u *model.Usage, r *model.Range) {
	for _, s := range r.Stalls {
		switch {
		case s.Kind.Waits():
			u.Waits.Add(model.Amount{Count: 1, Time: s.Duration()})
		case s.Kind.Loads():
			u.Loads.Add(model.Amount{Count: 1, Time: s.Duration()})
		}
	}
	for _, child := range r.Ranges {
		if child.Source == naming.Program && w.names.of(child).waits {
			u.Waits.Add(model.Amount{Count: 1, Time: child.End - child.Start})
		} else {
			w.addStalls(u, child)
		}
	}
}

func (s *series) add(r *model.Range, u *model.Usage) {
	// A range that does not wait for its work may be shorter than that work.
	index, duration := s.count, max(r.End-r.Start, r.Busy)
	own := stay{start: r.Start, end: r.Start + duration}
	if r.Thread != nil {
		own.thread = r.Thread.ID
	}
	describe := func(t *turn) {
		t.index, t.start, t.end, t.thread, t.Usage = index, own.start, own.end, own.thread, *u
		keep(&t.name, r.Name)
	}
	s.count++
	if index < warmUpTurns {
		s.warmedUp = r.End
	}
	switch {
	case index == 0:
		describe(&s.first)
		return
	case index < warmUpTurns && (u.Loads.Count > 0 || !s.requests):
		return
	case u.Loads.Count > 0:
		s.loading.add(&sum{count: 1, time: duration, Usage: *u})
		describe(&s.loading.latest)
	}
	if len(s.latest) < maxLatestTurns {
		s.latest = append(s.latest, own)
	} else {
		s.latest[index%maxLatestTurns] = own
	}
	s.turns.add(duration, u, describe)
	s.own.Add(max(r.End-r.Start-u.Waits.Time, r.Busy))
}
