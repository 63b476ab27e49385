package session

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/budget"
)

// budgets keeps each process to [Config.MaxOverhead].
type budgets struct {
	accounts map[uint32]*account
	warned   bool
}

type account struct {
	*budget.Account
	off bool
}

func (s *Session) keepToBudget(ev event.Event) {
	h := ev.Head()
	a := s.accounts[h.Process]
	// Only some events matter here.
	switch ev.(type) {
	case *event.ProcessStart:
		s.accounts[h.Process] = &account{Account: budget.New(s.config.MaxOverhead, h.Time)}
	case *event.ProcessEnd:
		delete(s.accounts, h.Process)
	case *event.Watermark:
		if on := a.Decide(h.Time, s.pipeline.correlator.MidStep(h.Process)); on == a.off {
			a.off = !on
			s.listener.SetGPU(h.Process, on)
		}
		s.checkBudget(a)
	case *event.Call, *event.Work, *event.Switch:
		a.Note(ev)
	}
}

func (s *Session) checkBudget(a *account) {
	if floor := a.Exceeded(); floor > 0 && !s.warned {
		s.warned = true
		s.pipeline.log.warn("--max-overhead %v cannot be met: at this rate of launches, having CUPTI attached costs an estimated %.1f%% "+
			"even between windows; those are kept rare, and --cupti off would trace ranges alone", s.config.MaxOverhead, floor)
	}
}
