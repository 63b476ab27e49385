package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/memory"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file tells package memory what a process does.

// maxAccounts bounds the accounts of ended processes that a run remembers, and maxDeaths its deaths for lack of memory.
const maxAccounts, maxDeaths = 256, 16

func (p *process) changeMemory(t *thread, e *event.Memory) {
	var code memory.Code
	if e.Change == event.MemoryAllocated || e.Change == event.MemoryRefused {
		code = p.allocatingCode(t, e.Stack)
	}
	op, since := t.callOp()
	if op == event.OpAlloc && e.Change != event.MemoryRefused {
		p.memory.Disturb(since, e.Time)
	}
	p.memory.Handle(e, code)
	if e.Change == event.MemoryRefused {
		p.shortages.begin(e.Time, t, p.servedBy(t))
	}
}

// servedBy returns the thread that t works for, or nil if t is no helper.
func (p *process) servedBy(t *thread) *thread {
	if !t.isHelper() {
		return nil
	}
	return p.helpers.served(t)
}

// allocatingCode returns where t is. own is the stack that came with the event, and may be nil.
func (p *process) allocatingCode(t *thread, own *event.Stack) memory.Code {
	code := memory.Code{Stack: own}
	if t.inCall() {
		code.Stack = cmp.Or(t.callStack(), own)
	} else if t.isAutograd() {
		code.Stack = p.backwardCallers.attribute(p, attribution{stack: own}).stack
	}
	r := p.parentFor(t)
	if r != nil && !r.Proxy {
		code.Range, code.Domain = p.patternOf(r), r.Domain
	}
	return code
}

func isMemoryCall(op event.Op) bool { return op == event.OpAlloc || op == event.OpFree }

// advanceMemory lets readings be compared with the accounts, unless a call is about to change those.
func (p *process) advanceMemory() {
	if !p.memory.AwaitsQuiet() {
		return
	}
	until := p.now
	for t := range p.threads.each {
		op, since := t.callOp()
		if isMemoryCall(op) {
			until = min(until, since)
		}
	}
	p.memory.Advance(until)
}

// readMemory gives a GPU's latest reading to every process.
func (c *Correlator) readMemory(uuid string) {
	for _, p := range c.processes {
		p.memory.Read(c.gpus.Of(uuid).Latest, p.number)
	}
}

// openAccount lists a new account. Of too many, the run forgets the smallest whose process has ended.
// It forgets one that was growing only if all were.
func (p *process) openAccount(a *model.Account) {
	p.Accounts = append(p.Accounts, a)
	command := p.run.command
	smallest, ended := -1, 0
	for i, old := range command.Accounts {
		if !old.Ended {
			continue
		}
		ended++
		if smallest < 0 || mattersLess(old, command.Accounts[smallest]) {
			smallest = i
		}
	}
	if ended >= maxAccounts {
		command.Accounts = slices.Delete(command.Accounts, smallest, smallest+1)
	}
	command.Accounts = append(command.Accounts, a)
}

func mattersLess(a, b *model.Account) bool {
	if (a.Growth == nil) != (b.Growth == nil) {
		return a.Growth == nil
	}
	return a.Peak < b.Peak
}

// closeAccounts is called once it is known whether a shortage has ended the process.
func (p *process) closeAccounts(fatal bool) {
	p.memory.Close(p.now, p.detached)
	death, command := p.memory.Refused(), p.run.command
	if !fatal || death == nil {
		return
	}
	p.OutOfMemory = []*model.OutOfMemory{death}
	if len(command.OutOfMemory) < maxDeaths {
		command.OutOfMemory = append(command.OutOfMemory, death)
		slices.SortStableFunc(command.OutOfMemory, func(a, b *model.OutOfMemory) int { return cmp.Compare(a.Time, b.Time) })
	}
}
