package steps

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file gives each gap its cause, from what the host did meanwhile.

const (
	// Work starts about this long after its launch, on an idle GPU.
	launchLatency = int64(10 * time.Microsecond)
	// A launch that comes this long after the GPU ran dry was not just slow: the host was doing something else.
	// In a long step it takes up to the second time, since a framework's own overhead is part of launching.
	minAway, surelyAway = int64(250 * time.Microsecond), int64(time.Millisecond)
	// After a wait, the host must be away for this long before that is the cause, and not the wait.
	minAwayAfterWait = int64(5 * time.Millisecond)
	// Before an upload this long is enough, because the host was then preparing input.
	minAwayBeforeUpload = int64(time.Millisecond)
	// Work that was queued for this long on an idle GPU was held back by something outside the process.
	minHeldBack = int64(500 * time.Microsecond)

	maxActivities = 1 << 18
	maxLookAhead  = 8 // activities that end after a gap
)

// An Activity is a way in which the host spends time.
type Activity uint8

// The activities.
const (
	Waiting        Activity = iota // for the GPU
	Copying                        // in a copy that blocks, which waits for the GPU too
	Allocating                     // or freeing
	Loading                        // code, on its first use
	Compiling                      // or loading code that the program has just made or read
	WaitingForPeer                 // in a range such as a barrier
	Launching                      // in a launch that took long

	activities
)

var causeOf = [activities]model.Cause{
	Waiting: model.IdleSync, Copying: model.IdleCopy, Allocating: model.IdleAlloc, Loading: model.IdleCompile,
	Compiling: model.IdleCompile, WaitingForPeer: model.IdlePeer, Launching: model.IdleLaunch,
}

type activity struct {
	start, end int64
	what       Activity
	repeats    bool   // it is a wait, and no kernel has been launched since the one before
	where      string // the name of the range around it
	stack      *event.Stack
}

// An activityPart is the part of an activity that lies in a gap.
type activityPart struct {
	what  Activity
	stack *event.Stack
	time  int64
}

type namedRange struct {
	start, end int64
	name       string
}

// host holds what a process's threads did, until the timeline has passed it. Its lists are in the order of their ends.
type host struct {
	activities []activity
	ranges     []namedRange
	blind      []int64 // host times at which launches were made whose work is unknown
	// The timeline has passed this many of the first two lists.
	passedActivities, passedRanges int
	calmUntil                      int64 // no activity that has not been passed starts before this time

	// A wait keeps the host from running ahead. So it is to blame for the idle time that follows, up to its own length.
	wait    activity
	credit  int64
	expires int64

	// Of several waits with no kernel between them, the longest drained the queue, and the others are innocent.
	drainer  activity     // the latest wait that is not innocent
	creditor *event.Stack // of the wait that the credit is from

	// These describe the latest gap.
	inGap  []activityPart
	guilty *event.Stack // of the wait that is to blame, if one is

	blamed    int64 // on that wait, in this stretch
	costliest struct {
		where  string
		blamed int64
	}
}

func (h *host) addActivity(a activity) {
	if len(h.activities) >= maxActivities {
		h.passedActivities = max(h.passedActivities, maxActivities/2)
		h.forget()
	}
	h.activities = append(h.activities, a)
}

func (h *host) addRange(r namedRange) {
	if len(h.ranges) >= maxRanges {
		h.passedRanges = max(h.passedRanges, maxRanges/2)
		h.forget()
	}
	h.ranges = append(h.ranges, r)
}

func (h *host) addBlind(at int64) {
	if len(h.blind) < maxActivities {
		h.blind = append(h.blind, at)
	}
}

func (h *host) forget() {
	h.activities, h.passedActivities = dropFirst(h.activities, h.passedActivities), 0
	h.ranges, h.passedRanges = dropFirst(h.ranges, h.passedRanges), 0
}

// passTo counts in s the activities that have ended by the given time.
func (h *host) passTo(at int64, s *model.Stretch) {
	for ; h.passedActivities < len(h.activities) && h.activities[h.passedActivities].end <= at; h.passedActivities++ {
		a := &h.activities[h.passedActivities]
		own := model.Amount{Count: 1, Time: a.end - a.start}
		switch a.what {
		case Waiting, Copying:
			if a.repeats {
				own.Count = 0
			}
			s.Waits.Add(own)
			h.noteWait(a)
		case Allocating:
			s.Allocations.Add(own)
		case Loading, Compiling:
			s.Loads.Add(own)
		}
	}
}

func (h *host) noteWait(a *activity) {
	if a.end > h.expires {
		h.credit = 0
	}
	if a.where != h.wait.where {
		h.settleBlame()
	}
	length := a.end - a.start
	if !a.repeats || length > h.drainer.end-h.drainer.start || a.end > h.expires {
		h.drainer = *a
	}
	if length >= h.credit {
		h.creditor = h.drainer.stack
	}
	h.wait, h.credit, h.expires = *a, max(h.credit, length), max(h.expires, a.end+4*length+minAway)
}

func (h *host) settleBlame() {
	if h.blamed > h.costliest.blamed {
		h.costliest.where, h.costliest.blamed = h.wait.where, h.blamed
	}
	h.blamed = 0
}

// endStretch returns the range around the waits that have been blamed for the most time in s.
// A wait is blamed for nothing beyond the stretch after its own.
func (h *host) endStretch(s *model.Stretch) (where string) {
	if h.wait.end < s.Start {
		h.credit = 0
	}
	h.settleBlame()
	where, h.costliest.where, h.costliest.blamed = h.costliest.where, "", 0
	return where
}

// explain returns the cause of a gap, and whether the GPU had to wait for next's launch. It counts in s the
// activities that end by the end of the gap.
func (h *host) explain(g interval.Interval, next *operation, s *model.Stretch) (cause model.Cause, late bool) {
	length, late := g.End-g.Start, next.launched > g.Start-launchLatency
	h.inGap = h.inGap[:0]
	switch {
	case len(h.blind) > 0 && h.wasBlind(next.launched):
		return model.Untraced, false
	case next.forCompiler:
		return model.IdleCompile, late
	case next.migrates && length < minAway:
		return model.IdleCopy, false // the driver is between two pages
	case !late && length < launchLatency:
		return model.IdleLaunch, false
	}
	var spent [activities]int64
	if g.End > h.calmUntil {
		h.passTo(g.Start, s)
		h.overlap(g, &spent)
		h.passTo(min(g.End, s.End), s)
	}
	away := max(next.launched-g.Start, 0) - spent[Waiting]
	most := Copying
	for what := Copying; what < activities; what++ {
		away -= spent[what]
		if spent[what] > spent[most] {
			most = what
		}
	}
	switch {
	case spent[Compiling] > 0:
		return model.IdleCompile, late // most of a compiler's work comes before the call that loads the result
	case 4*spent[most] >= length && 2*spent[most] >= away:
		return causeOf[most], true
	case g.End-max(next.launched, g.Start) >= max(minHeldBack, length/2):
		return model.IdlePeer, false
	case !late:
		return model.IdleLaunch, false
	case h.followsWait(g, next, away):
		h.credit, h.blamed = h.credit-length, h.blamed+length
		h.guilty = h.creditor
		if h.directlyFollowsWait(g, away) {
			h.guilty = h.drainer.stack
		}
		return model.IdleSync, true
	case away >= min(max(minAway, s.Duration()/20), surelyAway):
		h.credit -= length
		return model.IdleHost, true
	}
	return model.IdleLaunch, true
}

// followsWait reports whether the latest wait is to blame for a gap before a late launch.
func (h *host) followsWait(g interval.Interval, next *operation, away int64) bool {
	switch {
	case h.directlyFollowsWait(g, away):
		return true
	case g.Start > h.expires || 2*h.credit < g.End-g.Start:
		return false
	case next.kind.class == classUpload:
		return away < minAwayBeforeUpload
	}
	return away < minAwayAfterWait
}

func (h *host) directlyFollowsWait(g interval.Interval, away int64) bool {
	return away < minAway && h.wait.end >= g.Start
}

// overlap adds how much of a gap each activity takes.
func (h *host) overlap(g interval.Interval, spent *[activities]int64) {
	h.calmUntil = math.MaxInt64
	beyond := 0
	for i := h.passedActivities; i < len(h.activities) && beyond < maxLookAhead; i++ {
		a := &h.activities[i]
		if a.end > g.End {
			beyond++
		}
		part := min(a.end, g.End) - max(a.start, g.Start)
		if part > 0 {
			spent[a.what], h.inGap = spent[a.what]+part, append(h.inGap, activityPart{a.what, a.stack, part})
		}
		h.calmUntil = min(h.calmUntil, a.start)
	}
}

// lookAgain must be called when activities may have been added.
func (h *host) lookAgain() { h.calmUntil = 0 }

// wasBlind reports whether unknown work was launched before the given time, and forgets that work.
func (h *host) wasBlind(launched int64) (blind bool) {
	for len(h.blind) > 0 && h.blind[0] <= launched {
		h.blind, blind = h.blind[1:], true
	}
	return blind
}

// rangeDuring returns the name of the innermost range that covers half of a gap. Gaps must come in order.
func (h *host) rangeDuring(start, end int64) string {
	const maxSiblings = 256
	for h.passedRanges < len(h.ranges) && h.ranges[h.passedRanges].end <= start {
		h.passedRanges++
	}
	for _, r := range h.ranges[h.passedRanges:min(h.passedRanges+maxSiblings, len(h.ranges))] {
		if 2*(min(r.end, end)-max(r.start, start)) >= end-start {
			return r.name
		}
	}
	return ""
}
