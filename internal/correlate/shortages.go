package correlate

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const outOfMemory = naming.OutOfMemory

// A shortage is a run of calls on one thread that found no GPU memory. Programs often recover, as
// PyTorch does by emptying its cache, so traces wait to see whether this one does. It has recovered
// once that thread launches work again, the process lives for maxWait more, or the command ends well.
type shortage struct {
	latest         int64 // the time of its last call
	decided, fatal bool
}

// shortages follows a process's shortages until it is known whether they were fatal.
type shortages struct {
	open      []*shortage                  // those that may be undecided
	byFailure map[*event.Failure]*shortage // for the marks whose trees are not sealed yet
}

// An undecidedMark is a failed call's mark in a sealed tree, with the shortage that it waits for.
type undecidedMark struct {
	mark     *model.Mark
	shortage *shortage
}

// begin takes an allocation on t that found no memory. If t is a helper, it hands the error to served, the thread
// that it works for, which may then be the one to go on. Otherwise served is nil.
func (all *shortages) begin(at int64, t, served *thread) {
	if t.shortage == nil || t.shortage.decided {
		t.shortage = new(shortage)
		all.open = append(all.open, t.shortage)
	}
	t.shortage.latest = at
	if served != nil && (served.shortage == nil || served.shortage.decided) {
		served.shortage = t.shortage
	}
}

// add is like begin, for a failed call that gets a mark.
func (all *shortages) add(failure *event.Failure, t, served *thread) {
	all.begin(failure.Time, t, served)
	lazy.Set(&all.byFailure, failure, t.shortage)
}

// recovered is called when t, which has a shortage, launches work.
func (t *thread) recovered() {
	t.shortage.decided = true
	t.shortage = nil
}

// seal is called for each mark as its tree is sealed. If the mark's shortage is undecided, t waits for it.
func (all *shortages) seal(m *model.Mark, t *traceNode) {
	s, ok := all.byFailure[m.Failure]
	if !ok {
		return
	}
	delete(all.byFailure, m.Failure)
	m.Recovered = !s.fatal
	if !s.decided {
		t.shortages = append(t.shortages, undecidedMark{m, s})
	}
}

// outlive decides the shortages that the process has survived for long enough.
func (all *shortages) outlive(now int64) {
	all.open = slices.DeleteFunc(all.open, func(s *shortage) bool {
		s.decided = s.decided || now-s.latest >= maxWait
		return s.decided
	})
}

// anyOpen reports whether a shortage was undecided at the latest call of outlive, or has begun since.
func (all *shortages) anyOpen() bool { return len(all.open) > 0 }

// decideAll decides the shortages that are left, and reports whether any was fatal.
func (all *shortages) decideAll(fatal bool) (anyFatal bool) {
	for _, s := range all.open {
		s.fatal, s.decided = fatal && !s.decided, true
		anyFatal = anyFatal || s.fatal
	}
	all.open = nil
	return anyFatal
}

func (t *traceNode) awaitsRecovery() bool {
	return slices.ContainsFunc(t.shortages, func(u undecidedMark) bool { return !u.shortage.decided })
}

// settleMarks writes what is known of t's shortages into its marks. It must precede sorting them.
func (t *traceNode) settleMarks() {
	for _, u := range t.shortages {
		u.mark.Recovered = !u.shortage.fatal
	}
}
