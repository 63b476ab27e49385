package model

import (
	"fmt"
	"strings"
	"testing"
)

func TestWalkVisitsMarksThenCallsInTimeOrderThenChildren(t *testing.T) {
	at := func(time int64) Call { return Call{Time: time} }
	blocking := &Launch{Call: at(3)}
	root := &Range{
		ID:       1,
		Marks:    []Mark{{Time: 9}},
		Launches: []*Launch{{Call: at(2)}, blocking},
		Stalls:   []*Stall{{Call: at(1)}, {Call: at(3), Launch: blocking}, {Call: at(4)}},
		Ranges:   []*Range{{ID: 2, Launches: []*Launch{{Call: at(0)}}}},
	}
	var got strings.Builder
	trace := &Trace{Root: root}
	trace.Walk(&Visitor{
		Enter:  func(r *Range) { fmt.Fprintf(&got, "%d( ", r.ID) },
		Mark:   func(_ *Range, m *Mark) { fmt.Fprintf(&got, "mark%d ", m.Time) },
		Stall:  func(_ *Range, s *Stall) { fmt.Fprintf(&got, "stall%d ", s.Time) },
		Launch: func(_ *Range, l *Launch) { fmt.Fprintf(&got, "launch%d ", l.Time) },
		Leave:  func(r *Range) { fmt.Fprintf(&got, ")%d ", r.ID) },
	})
	const want = "1( mark9 stall1 launch2 stall3 launch3 stall4 2( launch0 )2 )1 "
	if got.String() != want {
		t.Errorf("got %q", got.String())
	}
	var visitor Visitor
	if testing.AllocsPerRun(10, func() { trace.Walk(&visitor) }) > 0 {
		t.Error("walking allocates")
	}
}
