package policy

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const late, buffered = 150 * time.Millisecond, 4096

// simulate runs a minute of one launch every period, and returns the share of time for which
// capture was on, the slowdown by the package's own prices, and whether there was a warning.
// Records come that long after their launches, and go on being made after a capture period: for as long,
// or until a buffer is full.
func simulate(percent float64, period time.Duration, queued bool, nodes int, delay time.Duration) (traced, cost float64, warned bool) {
	const tick, length = int64(5 * time.Millisecond), int64(time.Minute)
	a, on := newAccount(percent, 0), true
	var due []event.Work
	var drained int64
	for now, next := tick, int64(1); now <= length; now += tick {
		for ; next < now; next += int64(period) {
			call, work := event.Call{Header: event.Header{Time: next}, Op: event.OpKernel}, event.Work{Op: event.OpKernel, Correlation: uint32(next / int64(period)), Start: next, End: next + 100}
			call.Correlation = work.Correlation
			price, idle := launchCost, idleLaunchCost
			if queued {
				work.End, price, idle = next+int64(period), queuedCost, 0
			}
			if nodes > 0 {
				call.Op, work.Graph, price, idle = event.OpGraph, 1, nodes*nodeCost, nodes*idleNodeCost
			}
			if on {
				a.note(&call)
				traced += float64(period)
			} else if next >= drained {
				cost += float64(idle)
				continue
			}
			due, cost = append(due, work), cost+float64(price)
		}
		for ; len(due) > 0 && due[0].Start < now-int64(delay); due = due[1:] {
			for range max(nodes, 1) {
				a.note(&due[0])
			}
		}
		if a.decide(now, false) != on {
			on, drained = !on, now+int64(min(delay, buffered*period/time.Duration(max(nodes, 1))))
			a.note(&event.Switch{Header: event.Header{Time: now}, GPU: true, On: on})
		}
		warned = warned || a.exceeded() > 0
	}
	return traced / float64(length), cost / (float64(length) - cost), warned
}

func TestCapturePeriodsSpendTheBudgetAndNoMore(t *testing.T) {
	for _, c := range []struct {
		percent float64
		period  time.Duration
		queued  bool
		nodes   int
	}{{15, 25 * time.Microsecond, false, 0}, {13.5, 25 * time.Microsecond, false, 0}, {1, 400 * time.Microsecond, false, 0}, {1, 10 * time.Microsecond, true, 0}, {4, 2 * time.Millisecond, false, 500}} {
		traced, cost, warned := simulate(c.percent, c.period, c.queued, c.nodes, late)
		percent := 100 * cost
		if percent > 1.03*c.percent || percent < 0.8*c.percent || traced == 0 || warned {
			t.Errorf("%+v: it traced %.3f, at a cost of %.2f%%; warned: %v", c, traced, percent, warned)
		}
	}
}

func TestCheapProgramIsTracedThroughout(t *testing.T) {
	// It is charged in full until its first records come, which costs it one gap if they are late.
	for delay, least := range map[time.Duration]float64{0: 0.999, late: 0.99} {
		traced, _, warned := simulate(1, 130*time.Microsecond, true, 0, delay)
		if traced < least || warned {
			t.Errorf("with records %v late, it traced %.4f; warned: %v", delay, traced, warned)
		}
	}
}

func TestBudgetThatCannotBeMetIsSaidAndStillGivesCapturePeriods(t *testing.T) {
	traced, _, warned := simulate(1, 5*time.Microsecond, false, 0, late)
	if !warned || traced < 0.001 || traced > 0.01 {
		t.Errorf("it traced %.4f; warned: %v", traced, warned)
	}
}

func TestBudgetThatGraphsAloneExceedIsSaid(t *testing.T) {
	_, _, warned := simulate(1, 1600*time.Microsecond, false, 500, late)
	if !warned {
		t.Error("there was no warning")
	}
}

func TestCapturePeriodWaitsForItsFirstStep(t *testing.T) {
	a := newAccount(1, 0)
	for range 10000 {
		a.note(&event.Call{Op: event.OpKernel})
	}
	if !a.decide(2*shortestPeriod, true) || a.decide(3*shortestPeriod, false) {
		t.Error("it did not close just after the step")
	}
}

func TestBudgetWaitsWhileTheCoreHasStoppedCaptureItself(t *testing.T) {
	a := newAccount(1, 0)
	for range 10000 {
		a.note(&event.Call{Op: event.OpKernel})
	}
	a.note(&event.Switch{GPU: true})
	if !a.decide(2*shortestPeriod, false) {
		t.Error("it asked for a switch that would never be confirmed")
	}
	a.note(&event.Switch{GPU: true, On: true})
	if a.decide(3*shortestPeriod, false) {
		t.Error("it did not go on afterwards")
	}
}
