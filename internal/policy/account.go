package policy

import (
	"math"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	// A capture period is at least this long, so that it is not mostly its own edges.
	shortestPeriod = int64(10 * time.Millisecond)
	// A loop is found only in periods that hold several of its turns. So until there is one, each period
	// is at least twice as long as the one before, up to this.
	longestSearch = shortestPeriod << 7
	// An account saves up at most the earnings of this much time.
	savings = int64(200 * time.Millisecond)
	// Capture periods get leastShare of the budget if being off costs nearly all of it, and excessShare
	// if being off costs more than all of it.
	leastShare, excessShare = 0.02, 0.2
)

// An account earns a share of one process's time, and is charged for its launches. Capture is on at
// first, goes off when the balance is spent, and comes on again when the savings are full.
type account struct {
	pid     int
	share   float64 // of the slowed program's time
	balance float64 // in nanoseconds
	now     int64

	on     bool  // the latest decision
	since  int64 // when the process last said that capture came on or went off
	search int64 // the least length of a capture period while no loop is known
	// capturing is what the process last said. It follows a decision late, and it stops capture by
	// itself to limit CUPTI's memory.
	capturing bool

	meter      *meter
	correction correction

	first, last callMark // of the latest capture period that has had a call
	fresh       bool     // capture has come on, and there has been no call since
	inLoop      bool     // the budget ended that period in a known loop, and the job has not been paused since
	period      tally    // of the latest period that has a settled launch

	drained   int64  // work that starts from this time on is not owed to the latest period
	lateGraph uint32 // the correlation id of the latest graph that ran while that period drained
}

// A tally sums up the settled launches of a capture period.
type tally struct {
	cost
	from, to int64 // from the period's first call to the end of its work
}

func newAccount(percent float64, e *event.ProcessStart) *account {
	return &account{
		pid: e.PID, share: percent / (100 + percent), now: e.Time, meter: newMeter(),
		on: true, capturing: true, since: e.Time, search: shortestPeriod, fresh: true,
	}
}

// note takes the process's events.
func (a *account) note(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Call:
		a.called(e)
	case *event.Return:
		a.balance -= a.correction.charge(a.meter.returned(e))
	case *event.Work:
		if !a.meter.ran(e) {
			a.chargeIfLate(e)
		}
	case *event.Watermark:
		a.meter.settle(e.GPU, a.settle)
		if e.GPU > a.since {
			a.drained = min(a.drained, e.Time)
		}
	case *event.Switch:
		a.switched(e)
	case *event.ThreadEnd:
		a.meter.threadEnded(e.Thread)
	}
}

func (a *account) switched(e *event.Switch) {
	if !e.GPU {
		a.inLoop = false
		return
	}
	a.capturing, a.fresh, a.since = e.On, e.On, e.Time
	a.meter.switched()
	if !e.On {
		a.drained = math.MaxInt64
	}
}

func (a *account) called(e *event.Call) {
	mark := callMark{e.Time, e.Correlation}
	if a.fresh {
		if a.inLoop && len(a.meter.unsettled) == 0 && a.period.from == a.first.time {
			a.correction.compare(a.first, a.last, mark, a.period.extra())
		}
		a.first, a.fresh, a.inLoop = mark, false, false
	}
	a.last = mark
	a.meter.called(e)
}

// settle replaces a launch's guessed cost with its real one.
func (a *account) settle(l *launch, c cost) {
	a.balance += a.correction.charge(l.guess) - a.correction.charge(c)
	if l.called >= a.first.time && a.period.from != a.first.time {
		a.period = tally{from: a.first.time}
	}
	a.period.cost, a.period.to = a.period.plus(c), max(a.period.to, l.returned, l.end)
}

// chargeIfLate charges for work that was launched after the capture period. CUPTI goes on recording
// such work until all the period's own work has been delivered.
func (a *account) chargeIfLate(e *event.Work) {
	switch {
	case a.on || e.Start >= a.drained || e.Correlation == 0 || int32(e.Correlation-a.last.correlation) <= 0:
	case e.Op == event.OpKernel && e.Graph == 0:
		a.balance -= a.correction.charge(cost{on: a.meter.single.extra()})
	case (e.Op == event.OpKernel || e.Op == event.OpGraph) && e.Correlation != a.lateGraph:
		a.lateGraph = e.Correlation
		a.balance -= a.correction.charge(cost{on: a.meter.graph.extra()})
	}
}

// decide returns whether capture should be on from now. The rhythm says where a capture period may begin and
// end, and no decision changes until the process has followed the previous one.
func (a *account) decide(now int64, r *Rhythm) bool {
	previous, full := a.now, a.share*float64(savings)
	a.balance, a.now = min(a.balance+a.earning()*float64(now-previous), full), now
	shortest := a.search
	if r.hasLoop() {
		shortest = shortestPeriod
	}
	switch {
	case a.capturing != a.on:
	case a.on && a.balance < 0 && now-a.since >= shortest && r.mayEnd(previous, now):
		a.on, a.search = false, min(2*a.search, longestSearch)
		a.inLoop = r.hasLoop()
	case !a.on && a.balance >= full && r.mayBegin(previous, now):
		a.on = true
	}
	return a.on
}

// earning returns the share of passing time that is added to the balance.
func (a *account) earning() float64 {
	if a.on {
		return a.share
	}
	left := a.share - a.floor()
	if left < 0 {
		return a.share * excessShare
	}
	return max(left, a.share*leastShare)
}

// floor returns the share of time that being off costs, going by the latest capture period.
func (a *account) floor() float64 {
	p := &a.period
	// The period would have been shorter with capture off. Being off never doubles a program's time.
	saved := a.correction.charge(p.cost) - p.off
	return p.off / max(float64(max(p.to-p.from, shortestPeriod))-saved, 2*p.off, 1)
}

// exceeded returns the percentage by which the process is slowed even while capture is off, if that is
// more than the budget. Otherwise it returns 0.
func (a *account) exceeded() float64 {
	// Wait until the latest period's work has been reported, because it shows whether the GPU hid the cost.
	if a.on || len(a.meter.unsettled) > 0 || a.floor() <= a.share {
		return 0
	}
	return 100 * a.floor() / (1 - a.floor())
}
