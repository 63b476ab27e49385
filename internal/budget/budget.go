// Package budget decides when a process's GPU work is captured, so that tracing keeps to a share of
// its time. The slowdown cannot be measured from inside a run, so it is estimated from the launches.
// Its prices are rough: docs/performance.md has measured costs, which differ between machines.
package budget

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// What capture costs a program, in nanoseconds: while it is on, and while it is off. A launch is
// priced as PyTorch's. One in a tight loop costs a third of that.
const (
	launchCost, idleLaunchCost = 5200, 2900
	nodeCost, idleNodeCost     = 900, 80
	// The host's share is hidden if the GPU still has the previous kernel to run.
	queuedCost = nodeCost
)

const (
	// A window is at least this long, so that it is not mostly its own edges.
	shortestWindow = int64(10 * time.Millisecond)
	// Time in which nothing is spent is saved up for this long.
	savings = int64(200 * time.Millisecond)
	// These shares of the budget go to windows if being off costs nearly all of it, or more than all.
	leastShare, excessShare = 0.02, 0.2
)

// An Account is one process's. Its capture is on at first.
type Account struct {
	share   float64 // of the slowed program's time
	balance float64
	now     int64

	on        bool
	since     int64 // then it came on
	capturing bool  // as the process last said; it follows on late, and stops by itself behind a long kernel

	window  tally  // the latest
	called  uint32 // the correlation id of its last call
	mix     mix
	guessed float64 // launches that were charged in full, since no record had come
}

type tally struct {
	launches, graphs float64
	first, last      int64 // calls
}

// New returns the account of a process that may be slowed by that percentage.
func New(percent float64, now int64) *Account {
	return &Account{share: percent / (100 + percent), now: now, on: true, since: now, capturing: true}
}

// Note takes the process's events.
func (a *Account) Note(ev event.Event) {
	w := &a.window
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Call:
		switch e.Op {
		case event.OpKernel:
			w.launches++
			a.balance -= (1-a.mix.queued)*launchCost + a.mix.queued*queuedCost
			if a.mix.kernels == 0 {
				a.guessed++
			}
		case event.OpGraph:
			w.graphs++
			a.balance -= a.mix.nodesPerGraph() * nodeCost
		}
		if w.last, a.called = e.Time, e.Correlation; w.first == 0 {
			w.first = e.Time
		}
	case *event.Work:
		if e.Op == event.OpKernel {
			a.mix.note(e)
			a.chargeIfLate(e)
		}
	case *event.Switch:
		if e.GPU {
			a.capturing = e.On
		}
		if e.GPU && e.On {
			a.since = e.Time
		}
	}
}

// chargeIfLate is for work launched after a window, which is recorded until the window's own has come.
func (a *Account) chargeIfLate(kernel *event.Work) {
	switch {
	case a.on || kernel.Correlation == 0 || int32(kernel.Correlation-a.called) <= 0:
	case kernel.Graph != 0:
		a.balance -= nodeCost - idleNodeCost
	default:
		a.balance -= (1-a.mix.queued)*(launchCost-idleLaunchCost) + a.mix.queued*queuedCost
	}
}

// Decide returns whether capture should be on from now. A window does not end in the middle of its first step.
func (a *Account) Decide(now int64, midStep bool) bool {
	if a.mix.kernels > 0 {
		a.balance, a.guessed = a.balance+a.guessed*a.mix.queued*(launchCost-queuedCost), 0
	}
	earning, full := a.share, a.share*float64(savings)
	if left := a.share - a.floor(); !a.on && left < 0 {
		earning = a.share * excessShare
	} else if !a.on {
		earning = max(left, a.share*leastShare)
	}
	a.balance, a.now = min(a.balance+earning*float64(now-a.now), full), now
	switch {
	case a.capturing != a.on:
	case a.on && a.balance < 0 && now-a.since >= shortestWindow && !midStep:
		a.on = false
	case !a.on && a.balance >= full:
		a.on, a.window = true, tally{}
	}
	return a.on
}

// floor returns the share of time that being off costs, going by the latest window.
func (a *Account) floor() float64 {
	w := &a.window
	cost := w.launches*(1-a.mix.queued)*idleLaunchCost + w.graphs*a.mix.nodesPerGraph()*idleNodeCost
	return cost / float64(max(w.last-w.first, shortestWindow))
}

// Exceeded returns the percentage by which the process is slowed even while capture is off, if
// that is more than the budget, or else 0.
func (a *Account) Exceeded() float64 {
	// By then the latest window's work is in, which shows whether the GPU hid the cost.
	if a.on || a.now-a.window.last < savings || a.floor() <= a.share {
		return 0
	}
	return 100 * a.floor() / (1 - a.share)
}
