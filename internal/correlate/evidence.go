package correlate

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/collectives"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file says what a silent process is in the middle of, and whether that makes a hang.

const (
	maxSilentThreads, maxSilentRanges            = 64, 32
	maxSilentCommunicators, maxSilentCollectives = 32, 8
	maxSilentGraphs                              = 8

	// Loading code or writing a checkpoint excuses an unfinished launch for this many limits, and at least minExcuse.
	limitsToExcuse = 10
	minExcuse      = int64(10 * time.Minute)
)

// evidence describes the silence that p is in.
func (p *process) evidence() *model.Silence {
	w := &p.watchdog
	s := &model.Silence{Process: p.Process, Since: w.progress, Found: p.now, Until: p.now, Limit: p.silenceLimit(), Usual: w.usual()}
	for launch := range p.ongoingLaunches {
		if s.Launches == 0 {
			s.Launch = new(p.keepable(launch))
		}
		s.Launches++
	}
	p.addCollectives(s)
	threads := p.threadsByRelevance()
	ranges := map[*thread][]*rangeNode{}
	for r := range p.open.each {
		if !r.Proxy {
			ranges[r.thread] = append(ranges[r.thread], r)
		}
	}
	for _, t := range threads {
		described := p.describeSilent(t, ranges[t])
		switch {
		case described.Open == 0 && described.Call == nil && described.Stack == nil:
		case len(s.Threads) < maxSilentThreads:
			s.Threads = append(s.Threads, described)
		default:
			s.MoreThreads++
		}
	}
	s.Reason = p.reasonFor(s)
	if s.Reason != model.UnfinishedCollective {
		s.Collective = nil
	}
	return s
}

// addCollectives says how far p has got in its communicators. It also sets s.Collective, if p waits in one.
func (p *process) addCollectives(s *model.Silence) {
	type series struct {
		communicator *model.Communicator
		graph        *model.Collective
	}
	unfinished := map[series][]model.SilentCollective{}
	add := func(c *model.Collective, stack *event.Stack) {
		for call := range c.Calls() {
			key := series{call.Communicator, call.Graph}
			if len(unfinished[key]) < maxSilentCollectives {
				unfinished[key] = append(unfinished[key], model.SilentCollective{Collective: call, Stack: stack})
			}
		}
	}
	oldest := true
	for launch := range p.launches.Unfinished {
		c := p.collectiveOf(launch)
		if oldest {
			s.Collective, oldest = c, false
		}
		add(c, launch.Stack)
	}

	// The latest used come first.
	used := func(c *model.Communicator) int64 {
		if c.Entered == nil {
			return 0
		}
		return c.Entered.Time
	}
	all := slices.SortedStableFunc(slices.Values(p.Communicators), func(a, b *model.Communicator) int { return cmp.Compare(used(b), used(a)) })
	// NCCL connects to the other ranks within the first call that needs them, and so may wait before it launches anything.
	if s.Launch == nil && len(all) > 0 && all[0].Entered != nil && all[0].Entered != all[0].Finished && p.isInNCCL() {
		s.Collective = all[0].Entered
		add(s.Collective, nil)
	}
	for _, c := range all[:min(len(all), maxSilentCommunicators)] {
		s.Communicators = append(s.Communicators, model.SilentCommunicator{Communicator: *c, Unfinished: unfinished[series{communicator: c}]})
	}
	replays := p.collectives.LatestReplays()
	for _, c := range replays[:min(len(replays), maxSilentGraphs)] {
		view := model.SilentCommunicator{Communicator: *c.Communicator, Unfinished: unfinished[series{c.Communicator, c.Graph}]}
		view.Entered, view.Finished = c, nil
		s.Communicators = append(s.Communicators, view)
	}
	slices.SortStableFunc(s.Communicators, func(a, b model.SilentCommunicator) int {
		return cmp.Compare(used(&b.Communicator), used(&a.Communicator))
	})
}

func (p *process) isInNCCL() bool {
	for r := range p.open.each {
		if r.Domain == collectives.Domain && r.thread.progress.leads {
			return true
		}
	}
	return false
}

// keepable returns o without anything that later events change, and without a long name.
func (p *process) keepable(o model.Ongoing) model.Ongoing {
	o.Name, o.Range = p.run.names.brief(o.Name), p.run.names.brief(o.Range)
	if o.Thread != nil {
		o.Thread = new(*o.Thread)
	}
	return o
}

// threadsByRelevance puts the leading threads first, and of those the ones that were in CUDA last. A helper that
// is in no call comes later, since it only waits for its next task.
func (p *process) threadsByRelevance() []*thread {
	relevance := func(t *thread) int {
		switch {
		case !t.progress.leads:
			return 0
		case t.inCall():
			return 3
		case t.isHelper():
			return 1
		}
		return 2
	}
	threads := p.threads.sorted()
	slices.SortStableFunc(threads, func(a, b *thread) int {
		return cmp.Or(cmp.Compare(relevance(b), relevance(a)), cmp.Compare(b.left, a.left), cmp.Compare(b.activeSince, a.activeSince))
	})
	return threads
}

func (p *process) describeSilent(t *thread, ranges []*rangeNode) model.SilentThread {
	d := model.SilentThread{Thread: t.Thread, Open: len(ranges), Stack: t.progress.stack, StackTime: t.progress.stackTime, Stale: true}
	for i, r := range ranges {
		if i < maxSilentRanges/2 || i >= len(ranges)-maxSilentRanges/2 {
			d.Ranges = append(d.Ranges, p.keepable(model.Ongoing{Name: r.Name, Since: r.Start, Stack: r.Stack}))
		}
		if r.Stack != nil && r.Start > d.StackTime {
			d.Stack, d.StackTime = r.Stack, r.Start
		}
	}
	op, since := t.callOp()
	sample := &t.sample
	switch {
	case op != 0 && int(op) < len(callNames):
		d.Call = &model.Ongoing{Name: callNames[op], Since: since, Stack: t.callStack()}
		if d.Call.Stack != nil {
			d.Stack, d.StackTime, d.Stale = d.Call.Stack, since, false
		}
	case sample.Time != 0:
		if sample.Stack != nil && sample.Time-sample.Age >= d.StackTime {
			d.Stack, d.StackTime, d.Stale = sample.Stack, sample.Time-sample.Age, sample.Age > 0 || p.watchdog.stopped
		}
		if !p.watchdog.stopped {
			d.State = sample.State
		}
	}
	return d
}

func (p *process) reasonFor(s *model.Silence) model.Reason {
	// A kernel is meant to run on if the process has gone on in spite of it, for long or through several waits. CUPTI
	// reports nothing that was launched after it, so no launch says anything then.
	launched := s.Launch != nil && s.Since-s.Launch.Since < max(s.Limit, minHangAfter) && p.watchdog.waits[0] <= s.Launch.Since
	launched = launched || s.Launch != nil && s.Collective != nil && !s.Collective.Op.HasPeer() // which is never meant to
	excuse := p.excuseFor(s)
	switch {
	case p.watchdog.stopped:
		return model.Stopped
	case excuse != model.NothingUnfinished && (!launched || p.watchdog.quiet < max(limitsToExcuse*s.Limit, minExcuse)):
		return excuse
	case s.Collective != nil && (launched || s.Launch == nil):
		return model.UnfinishedCollective
	case launched:
		return model.UnfinishedLaunch
	case p.isInLongCall(s.Since):
		return model.UnfinishedCall
	case p.isInStep(s.Since):
		return model.UnfinishedStep
	}
	return model.NothingUnfinished
}

// excuseFor returns what the process is doing that may rightly take long, if anything.
func (p *process) excuseFor(s *model.Silence) model.Reason {
	for t := range p.threads.each {
		op, _ := t.callOp()
		if op == event.OpLoad || op == event.OpLink || op == event.OpLookup || p.open.compiling(&t.Thread) {
			return model.LoadingCode
		}
	}
	for _, t := range s.Threads {
		// A thread that saves in the background holds no step up.
		if p.watchdog.leaders > 0 && !p.threads.find(t.ID).progress.leads {
			continue
		}
		switch {
		case !t.Stale && naming.InCompiler(t.Stack):
			return model.LoadingCode
		case !t.Stale && naming.InCheckpoint(t.Stack), slices.ContainsFunc(t.Ranges, func(r model.Ongoing) bool { return naming.SavesState(r.Name) }):
			return model.Checkpointing
		}
	}
	return model.NothingUnfinished
}

// isInLongCall reports whether a thread has been in one call since the given time, or before.
func (p *process) isInLongCall(since int64) bool {
	for t := range p.threads.each {
		op, began := t.callOp()
		if op != 0 && began <= since {
			return true
		}
	}
	return false
}

// isInStep reports whether a range that stands for a step has been open since the given time, or before.
func (p *process) isInStep(since int64) bool {
	steps, found := p.watchdog.stepRanges(), false
	for r := range p.open.each {
		if r.Proxy || r.Start > since || len(r.Name) > maxBriefName {
			continue
		}
		pattern := p.patternOf(r)
		found = found || slices.ContainsFunc(steps, func(step job.RepeatedRange) bool { return step.Pattern == pattern })
	}
	return found
}
