package correlate

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/correlate/steps"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file joins CUPTI's records to their calls.

// maxSuspects bounds the suspects that a run remembers.
const maxSuspects = 16

// A backlog holds the records that cannot be placed as they come. They wait for the next watermark, and are
// sorted then, so that no trace depends on the order of CUPTI's records.
type backlog struct {
	unmatched    []event.Work // its call has not been seen, but may be yet
	compilations []event.Compile
	migrations   []event.Work
	strays       []stray
	migrated     uint64 // the number of migrations so far, which gives equal records different ids
}

// A stray is a stand-in call that is to go in a window, because its work cannot join its launch's trace.
type stray struct {
	call  *launches.Call
	owner *windowOwner
	start int64
}

func (b *backlog) addCompilation(e *event.Compile) { b.compilations = append(b.compilations, *e) }

// ran takes a record of GPU work.
func (p *process) ran(e *event.Work) {
	p.UsedDevices |= 1 << e.Device
	if e.Migration != 0 {
		p.backlog.migrations = append(p.backlog.migrations, *e)
		return
	}
	c := p.launches.Find(e.Correlation, e.Start)
	if c != nil {
		p.join(c, e)
	} else {
		p.backlog.unmatched = append(p.backlog.unmatched, *e)
	}
}

// join adds work to its call, which is nil if it was not seen.
func (p *process) join(c *launches.Call, e *event.Work) {
	if c == nil && p.launchedWhileOff(e.Correlation, e.Start) {
		return
	}
	timed := p.launches.Report(c, e)
	if !timed {
		return
	}
	position, launched := steps.Unseen, e.Start
	if c != nil {
		position, launched = steps.Position(c.Position), c.Time
		p.shares.Ran(&c.Ticket, e.Start, e.End)
	}
	if c == nil || c.Released() {
		id := p.seed.Derive(uint64(e.Correlation), uint64(e.Start), uint64(e.End), uint64(e.Context)<<32|uint64(e.Stream))
		standIn := p.run.calls.StandIn(id, e.Start, c)
		p.addStray(standIn, c, e.Start)
		c = standIn
	}
	p.steps.Ran(position, launched, &c.Launch, p.addWork(c, e))
}

func (p *process) addWork(c *launches.Call, e *event.Work) *model.Work {
	w := p.run.calls.AddWork(c)
	w.Start, w.End, w.Bytes = e.Start, e.End, e.Bytes
	w.Stream = model.Stream{Device: e.Device, Context: e.Context, ID: e.Stream}
	w.Graph, w.Batch, w.Op, w.Copy, w.Migration = e.Graph, e.Batch, e.Op, e.Copy, e.Migration
	if e.Op == event.OpKernel {
		w.Kernel = p.run.names.kernel(&e.Kernel, p.Limits(e.Device))
	}
	if e.Graph != 0 {
		w.Node = p.graphs.Node(e.Node, c.Time)
	}
	p.collectiveRan(c, w)
	p.capture.Ran(c.Time, e.End-e.Start)
	if p.run.Observer != nil {
		p.run.Observer.Ran(p.Process, &c.Launch, w)
	}
	p.held.addWork(c)
	return w
}

// addStray keeps a stand-in for a window. If it stands for a call whose trace has left, that call is late,
// and the window links to its range. Otherwise late is nil.
func (p *process) addStray(standIn, late *launches.Call, start int64) {
	owner := p.windows.forUnseen()
	if late != nil && late.Late != nil {
		owner = late.Late.(*windowOwner)
	}
	p.backlog.strays = append(p.backlog.strays, stray{standIn, owner, start})
	p.held.addCall()
}

// placeBacklog places every record that has been waiting for a watermark.
func (p *process) placeBacklog() {
	b := &p.backlog
	for i := range b.unmatched {
		e := &b.unmatched[i]
		p.join(p.launches.Find(e.Correlation, e.Start), e)
	}
	for i := range b.compilations {
		p.compiled(&b.compilations[i])
	}
	b.unmatched, b.compilations = emptied(b.unmatched), emptied(b.compilations)
	p.launches.JudgeUntimed(p.judged)
	p.placeMigrations()
	slices.SortFunc(b.strays, func(x, y stray) int {
		return cmp.Or(cmp.Compare(x.start, y.start), cmp.Compare(x.call.ID, y.call.ID))
	})
	for _, s := range b.strays {
		p.run.pool.addCall(p.window(s.owner, s.start, s.call.ID), s.call)
	}
	clear(b.strays)
	b.strays = b.strays[:0]
}

// compiled marks the call that compiled code as a stall, or makes a stand-in if that call is not watched.
func (p *process) compiled(e *event.Compile) {
	c := p.launches.Find(e.Correlation, e.Start)
	if c != nil && !c.Released() {
		c.Stall = model.JIT
		return
	}
	for t := range p.threads.each {
		if t.noteCompilation(p.launches.Widen(e.Correlation)) {
			return
		}
	}
	if !p.launchedWhileOff(e.Correlation, e.Start) {
		call := model.Call{ID: p.seed.Derive(uint64(e.Correlation), uint64(e.Start)), Time: e.Start, Returned: e.End}
		p.addStray(p.run.calls.Stall(call, model.JIT), nil, e.Start)
	}
}

// placeMigrations places the driver's moves of managed memory. Their records name no call, thread or
// stream, so no range is known to have caused them, and they go in windows of their own.
func (p *process) placeMigrations() {
	b := &p.backlog
	slices.SortFunc(b.migrations, func(x, y event.Work) int {
		return cmp.Or(cmp.Compare(x.Start, y.Start), cmp.Compare(x.End, y.End), cmp.Compare(x.Device, y.Device),
			cmp.Compare(x.Copy.Kind, y.Copy.Kind), cmp.Compare(x.Bytes, y.Bytes), cmp.Compare(x.Migration, y.Migration))
	})
	for i := range b.migrations {
		e := &b.migrations[i]
		if p.capture.StartedWhileOff(e.Start) {
			continue
		}
		p.Ledger.Work++
		if e.Start == 0 {
			p.Ledger.Lost[ledger.Untimed]++
			continue
		}
		b.migrated++
		c := p.run.calls.StandIn(p.seed.Derive(b.migrated, uint64(e.Start)), e.Start, nil)
		c.Op = event.OpMemcpy
		p.held.addCall()
		p.steps.Ran(steps.Unseen, e.Start, &c.Launch, p.addWork(c, e))
		p.run.pool.addCall(p.window(p.windows.forMigrations(), e.Start, c.ID), c)
	}
	b.migrations = emptied(b.migrations)
}

// judged shows the outcome of a launch whose work will never be timed.
func (p *process) judged(v launches.Verdict) {
	c, name := v.Call, p.run.names.launch(v.Call)
	p.shares.Untimed(&c.Ticket)
	if v.Suspect != nil {
		v.Suspect.Name, v.Suspect.Range, v.Suspect.Process, v.Suspect.Age = name, c.RangeName, p.String(), p.now-c.Time
		v.Suspect.Stack = c.Stack
		command := p.run.command
		if len(command.Suspects) < maxSuspects {
			command.Suspects = append(command.Suspects, v.Suspect)
		}
	}
	if c.Released() {
		c = p.run.calls.OutcomeStandIn(v.Call)
		p.addStray(c, v.Call, c.Time)
	}
	c.Outcome, c.Name = v.Outcome, name
}
