package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Finding is something that looks wrong. Its sentences are safe to print.
type Finding struct {
	Kind    string `json:"kind"`
	Title   string `json:"title"`
	Stake   int64  `json:"stake_ns"`              // an estimate of the time that mending it could save in the whole run
	PerStep int64  `json:"per_step_ns,omitempty"` // the same for one steady step; 0 if it is not about a loop
	// A finding about memory has no time at stake, but these. StepsLeft is nil if it is not known when memory will run out.
	BytesPerStep   int64  `json:"bytes_per_step,omitempty"`
	StepsLeft      *int64 `json:"steps_left,omitempty"`
	BytesPerSecond int64  `json:"bytes_per_second,omitempty"` // instead of those two, for a server
	Evidence       string `json:"evidence"`
	Advice         string `json:"advice"`
	Cause          string `json:"cause,omitempty"` // of a slow rank: host, gpu, kernel, clocks or link

	// These say where to look: at a place that shows the problem well.
	Process string  `json:"process"`
	Rank    *int    `json:"rank,omitempty"`
	Step    *uint64 `json:"step,omitempty"` // as in [model.Stretch.Index]
	At      int64   `json:"at_ns"`          // since the earliest run began
	Range   string  `json:"range,omitempty"`

	// Culprit is the code that has the largest share of the stake, if that is known. Others have much of it too.
	Culprit
	Others []Culprit `json:"other_sites,omitempty"`

	// Of is the process that Process names.
	Of *model.Process `json:"-"`

	endless bool // it is a hang from which there was no return
}

// Cost words the time at stake, as in "5.30 ms a step, 514 ms in all".
func (f Finding) Cost() string {
	if f.BytesPerStep > 0 {
		return display.Bytes(f.BytesPerStep) + " a step"
	}
	if f.BytesPerSecond > 0 {
		return display.Bytes(f.BytesPerSecond) + " a second"
	}
	if f.PerStep == 0 {
		return display.Duration(f.Stake) + " in all"
	}
	return fmt.Sprintf("%s a step, %s in all", display.Duration(f.PerStep), display.Duration(f.Stake))
}

// Where words the place to look at, as in `step 25 of rank 1, 16.2 s into the run, in "load"`.
func (f Finding) Where() string {
	parts := []string{display.Printable(f.Process), display.Duration(f.At) + " into the run"}
	if f.Step != nil {
		parts[0] = fmt.Sprintf("step %d of %s", *f.Step, parts[0])
	}
	if f.Range != "" {
		parts = append(parts, "in "+quoted(f.Range))
	}
	return strings.Join(parts, ", ")
}

// rules has one function for each kind of finding. A rule may look at the findings of those before it, and
// of two findings with the same stake the earlier rule's comes first.
var rules = []func(*inquiry){
	findSlowRank,
	findSlowLink,
	findRecompilation,
	eachSubject(findStarved),
	findStarvedRequests,
	eachSubject(findSyncInLoop),
	eachSubject(findAllocInLoop),
	eachSubject(findPageableCopies),
	eachSubject(findLaunchBound),
	eachSubject(findOutlierStep),
	findSlowRequests,
	eachSubject(findLowOccupancy),
	eachSubject(findSlowMath),
	findMemoryGrowth,
	findThrottled,
	findHang,
}

func eachSubject(rule func(*inquiry, *subject)) func(*inquiry) {
	return func(q *inquiry) {
		for _, p := range q.parts {
			for _, s := range p.subjects {
				rule(q, s)
			}
		}
	}
}

const minStake = int64(time.Millisecond)

// An inquiry is what the rules look at. Of each kind, it keeps the finding with the most at stake.
type inquiry struct {
	parts     []*part
	sites     *siteFinder
	silences  *silences
	processes []*watched
	exits     map[*job.Start]job.Exit
	origin    int64
	findings  []Finding
	blamed    map[blame]bool
	slowRank  *Finding

	comparison *comparison // nil in a live run
}

// A blame says that some finding accounts for a process's idle time of one cause.
type blame struct {
	process *watched
	cause   model.Cause
}

// Findings returns what looks wrong so far: at most one finding of each kind, from the costliest.
// Until a run has ended well, it passes over whatever may be the program's set-up.
func (w *Watch) Findings() []Finding {
	q := &inquiry{parts: w.parts(), sites: &w.sites, silences: &w.silences, processes: w.processes, exits: w.exits, origin: w.origin, comparison: w.comparison}
	for _, rule := range rules {
		rule(q)
	}
	slices.SortStableFunc(q.findings, func(a, b Finding) int { return cmp.Compare(b.urgency(), a.urgency()) })
	return promoteGrowth(q.findings)
}

// A place is where a finding says to look.
type place struct {
	process *watched
	at      int64
	step    *uint64
	in      string // a range
}

// placeOf returns the longest gap of a cause in t, or else t's start.
func placeOf(p *watched, t *turn, isStep bool, cause model.Cause) place {
	gap := &t.gaps[cause]
	where := place{process: p, at: t.start, in: t.name}
	if length(*gap) > 0 {
		where.at, where.in = gap.Start, gap.During
	}
	if isStep {
		index := t.index
		where.step = &index
	}
	return where
}

// found takes a finding whose stake is spread over the given number of steps, which may be 0.
func (q *inquiry) found(f Finding, where place, steps uint64) {
	p := where.process
	if q.slowRank != nil && q.slowRank.Of == p.Process {
		// Once the slow rank keeps up with the others, mending more of it alone saves nothing.
		f.Stake = min(f.Stake, q.slowRank.Stake)
	}
	if f.Stake < minStake {
		return
	}
	if steps > 0 {
		f.PerStep = f.Stake / int64(steps)
	}
	f.divideStake()
	f.Of, f.Process, f.Step, f.At, f.Range = p.Process, p.String(), where.step, p.Date(where.at)-q.origin, where.in
	if p.Place.Ranked {
		rank := p.Place.Rank
		f.Rank = &rank
	}
	i := slices.IndexFunc(q.findings, func(other Finding) bool { return other.Kind == f.Kind })
	if i < 0 {
		q.findings = append(q.findings, f)
	} else if f.Stake > q.findings[i].Stake {
		q.findings[i] = f
	}
}

// foundIn takes a finding that accounts for a subject's idle time of one cause, of which t is an example.
func (q *inquiry) foundIn(s *subject, f Finding, cause model.Cause, t *turn) {
	// A script that is mostly start-up has so little working time that trifles are a large share of it.
	if s.loop == nil && !s.serving && !reaches(f.Stake, 0.05, s.time) {
		return
	}
	where := placeOf(s.process, t, s.loop != nil, cause)
	if cause == model.IdleSync {
		where.in = cmp.Or(t.waitedIn, where.in)
	}
	var steps uint64
	switch {
	case s.loop != nil:
		steps = s.count
	case s.beside != nil && s.beside.Interruptions.Count >= minRepeats:
		steps = s.beside.Steady.Count
	}
	q.found(f, where, steps)
	lazy.Set(&q.blamed, blame{s.process, cause}, true)
}

func meanTime(a model.Amount) string { return display.Duration(a.Time / int64(max(a.Count, 1))) }

func quoted(name string) string { return `"` + display.Label(name) + `"` }
