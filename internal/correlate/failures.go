package correlate

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

const outOfMemory = "CUDA_ERROR_OUT_OF_MEMORY"

// A shortage is a run of calls on one thread that found no GPU memory. Programs often recover, as
// PyTorch does by emptying its cache, so traces wait to see whether this one does. It has recovered
// once that thread launches work again, the process lives for maxWait more, or the command ends well.
type shortage struct {
	latest         int64 // the time of its last call
	decided, fatal bool
}

func (p *process) failed(t *thread, e *event.Failure) {
	p.Ledger.Calls++
	p.held++
	m := model.Mark{ID: t.ids.next(), Time: e.Time, Thread: &t.Thread, Failure: new(*e), Name: e.Function + " failed"}
	if e.Error == outOfMemory {
		p.shortageOf[m.Failure] = p.ranShort(t, e.Time)
	}
	p.placeMark(m, p.parentFor(t))
}

func (p *process) ranShort(t *thread, at int64) *shortage {
	if t.shortage == nil || t.shortage.decided {
		t.shortage = new(shortage)
		p.shortages = append(p.shortages, t.shortage)
	}
	t.shortage.latest = at
	// A helper hands the error to the thread that it works for, which may be the one to go on.
	if t.helper {
		served := p.served(t)
		if served != nil && (served.shortage == nil || served.shortage.decided) {
			served.shortage = t.shortage
		}
	}
	return t.shortage
}

// recovered is called when t, which has a shortage, launches work.
func (t *thread) recovered() {
	t.shortage.decided = true
	t.shortage = nil
}

// outliveShortages decides those that the process has survived for long enough.
func (p *process) outliveShortages() {
	p.shortages = slices.DeleteFunc(p.shortages, func(s *shortage) bool {
		s.decided = s.decided || p.now-s.latest >= maxWait
		return s.decided
	})
}

// decideShortages decides all that are left.
func (p *process) decideShortages(fatal bool) {
	for _, s := range p.shortages {
		s.fatal, s.decided = fatal && !s.decided, true
	}
	p.shortages = nil
}

func (t *traceNode) awaitsRecovery() bool {
	return slices.ContainsFunc(t.shortages, func(s markedShortage) bool { return !s.decided })
}

// concludeOverdue stops waiting for the command's exit status on behalf of processes that ended in
// a shortage. The job has gone on without them, unless one was the command and has replaced itself.
func (c *Correlator) concludeOverdue() {
	c.ended = slices.DeleteFunc(c.ended, func(p *process) bool {
		overdue := c.now-p.now >= maxWait
		if overdue {
			p.conclude(p.PID != c.command.PID)
		}
		return overdue
	})
}
