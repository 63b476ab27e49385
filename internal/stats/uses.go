package stats

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file adds up time by the code behind it, in detailed tables. estimate.go divides the time of the launches
// that have no stack, and lines.go makes the rows.

// maxUses bounds the uses that have a stack. Further time counts for no code.
const maxUses = 1 << 17

// An Origin is some GPU work, of which the launches that were picked at random are a fair sample. It is comparable.
type Origin struct {
	Variant *Variant
	route   route
}

// A route is a way in which work gets to the GPU. The same kernel has other stacks, or none, on another route.
type route uint8

const (
	launched   route = iota
	byAutograd       // from a thread of PyTorch's backward pass
	inGraph
	unknownRoute // no sample says anything of such work
	routes
)

// OriginOf returns the origin of w, which is among l.Work, without counting w.
func (t *Tables) OriginOf(l *model.Launch, w *model.Work) Origin {
	return Origin{t.VariantOf(w), routeOf(l, w)}
}

func routeOf(l *model.Launch, w *model.Work) route {
	switch {
	case l.Thread == nil:
		return unknownRoute
	case w.Graph != 0:
		return inGraph
	case naming.IsAutograd(l.Thread.Name):
		return byAutograd
	}
	return launched
}

// A use is one way in which some code took time. It is of GPU work if Variant is set, of stalls if stall is set,
// and otherwise of idle time.
type use struct {
	stack *event.Stack // shared; nil if it is unknown
	Origin
	byChance bool
	stall    model.StallKind
	cause    model.Cause
	stale    bool
}

// uses numbers the uses, from 1. The zero value is empty.
type uses struct {
	all      []use // by number
	numbers  map[use]int32
	recent   memo.Cache[use, int32]
	anyStack bool
}

// codeSums holds the times of a whole run, or of steady steps.
type codeSums struct {
	byUse []amount            // by the number of a use
	idle  [model.Causes]int64 // with or without a place
}

type amount struct {
	count uint64
	time  int64
}

func (s *codeSums) add(number int32, count uint64, ns int64) {
	if int(number) >= len(s.byUse) {
		s.byUse = append(s.byUse, make([]amount, int(number)+1-len(s.byUse))...)
	}
	s.byUse[number].count += count
	s.byUse[number].time += ns
}

func (s *codeSums) merge(other *codeSums) {
	for number, a := range other.byUse {
		s.add(int32(number), a.count, a.time)
	}
	for cause, ns := range other.idle {
		s.idle[cause] += ns
	}
}

func (all *uses) number(u use) int32 {
	hint := memo.Address(u.stack) + 31*memo.Address(u.Variant) + uintptr(u.stall) + 16*uintptr(u.cause)
	if u.byChance {
		hint++
	}
	return all.recent.Get(hint, u, func() int32 { return all.find(u) })
}

func (all *uses) find(u use) int32 {
	if all.numbers == nil {
		all.all, all.numbers = make([]use, 1), map[use]int32{}
	}
	if all.numbers[u] == 0 && u.stack != nil && len(all.all) >= maxUses {
		u = use{Origin: Origin{u.Variant, unknownRoute}, stall: u.stall, cause: u.cause}
	}
	if all.numbers[u] == 0 {
		all.numbers[u], all.all = int32(len(all.all)), append(all.all, u)
		all.anyStack = all.anyStack || u.stack != nil
	}
	return all.numbers[u]
}

// addWorkByCode counts w, whose variant is v, and returns the number of its use.
func (t *Tables) addWorkByCode(l *model.Launch, w *model.Work, v *Variant) (number int32) {
	origin, stack := Origin{v, routeOf(l, w)}, l.StackOf(w)
	if stack == nil {
		if v.stackless[origin.route] == 0 {
			v.stackless[origin.route] = t.uses.find(use{Origin: origin})
		}
		number = v.stackless[origin.route]
	} else {
		u := use{stack: t.SharedStack(stack), Origin: origin, byChance: l.ByChance && (w.Node == nil || w.Node.Stack == nil)}
		if u.stack == nil {
			u.route, u.byChance = unknownRoute, false
		}
		number = t.uses.number(u)
	}
	t.code.add(number, 1, w.End-w.Start)
	return number
}

// addStallByCode counts s, and returns the number of its use.
func (t *Tables) addStallByCode(s *model.Stall) int32 {
	number := t.uses.number(use{stack: t.SharedStack(s.Stack), stall: s.Kind})
	t.code.add(number, 1, s.Duration())
	return number
}

// addIdleByCode adds the idle time of s to some sums.
func (t *Tables) addIdleByCode(sums *codeSums, s *model.Stretch) {
	for cause, ns := range s.Idle[:model.Untraced] {
		sums.idle[cause] += ns
	}
	for i := range s.Places {
		place := &s.Places[i]
		stack := t.SharedStack(place.Stack)
		if stack != nil {
			sums.add(t.uses.number(use{stack: stack, cause: place.Cause, stale: place.Stale}), 0, place.Time)
		}
	}
}
