package stats

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Cost is the time that some code is behind.
type Cost struct {
	Work      model.Amount // its kernels, copies and memsets
	Estimated int64        // the part of Work.Time that is of launches without a stack
	Variance  float64      // of Estimated, in ns squared; it errs on the high side

	Waits, Allocations, Loads model.Amount // its calls that held their thread up, by [model.StallKind.Group]

	// Idle is the time for which the GPU was idle because of it. The part for [model.IdleHost] comes from samples,
	// and so is an estimate.
	Idle [model.Causes]int64
}

// IdleTime returns the idle time of all causes.
func (c *Cost) IdleTime() (ns int64) {
	for _, part := range c.Idle {
		ns += part
	}
	return ns
}

// Weight returns what rows are sorted by: the GPU's time, busy or idle, or else the host's if that is more.
func (c *Cost) Weight() int64 {
	return max(c.Work.Time+c.IdleTime(), c.Waits.Time+c.Allocations.Time+c.Loads.Time)
}

// Add adds other to c.
func (c *Cost) Add(other *Cost) {
	c.Work.Add(other.Work)
	c.Estimated += other.Estimated
	c.Variance += other.Variance
	c.Waits.Add(other.Waits)
	c.Allocations.Add(other.Allocations)
	c.Loads.Add(other.Loads)
	for cause, ns := range other.Idle {
		c.Idle[cause] += ns
	}
}

func (c *Cost) stalls(kind model.StallKind) *model.Amount {
	switch {
	case kind.Waits():
		return &c.Waits
	case kind.Loads():
		return &c.Loads
	}
	return &c.Allocations
}

// A StackRow is the cost of one stack.
type StackRow struct {
	Stack *event.Stack // as from [Tables.SharedStack]; nil for the row of all that has none
	After bool         // the row is of idle time in which the thread was somewhere after Stack; see [model.Place.Stale]
	Cost
}

// Stacks returns a row for each stack, in the order in which they occurred. The rows add up to the totals of
// the other tables. There are none unless the tables are detailed and the run has a stack.
func (t *Tables) Stacks() (rows []StackRow) {
	if !t.uses.anyStack {
		return nil
	}
	type key struct {
		stack *event.Stack
		after bool
	}
	positions := map[key]int{}
	costOf := func(stack *event.Stack, after bool) *Cost {
		i, known := positions[key{stack, after}]
		if !known {
			i, positions[key{stack, after}], rows = len(rows), len(rows), append(rows, StackRow{Stack: stack, After: after})
		}
		return &rows[i].Cost
	}
	addEstimate := func(stack *event.Stack, count uint64, ns int64) {
		costOf(stack, false).Add(&Cost{Work: model.Amount{Count: count, Time: ns}, Estimated: ns})
	}
	shares, unplaced := t.Shares(), t.code.idle
	for number, a := range t.code.byUse {
		u, own := &t.uses.all[number], model.Amount{Count: a.count, Time: a.time}
		switch {
		case a == amount{}:
		case u.Variant != nil && u.stack == nil && shares[u.Origin] != nil:
			Divide(shares[u.Origin], a.count, a.time, addEstimate)
			for _, s := range shares[u.Origin] {
				costOf(s.Stack, false).Variance += s.Variance * float64(a.time) * float64(a.time)
			}
		case u.Variant != nil:
			costOf(u.stack, false).Work.Add(own)
		case u.stall != 0:
			costOf(u.stack, false).stalls(u.stall).Add(own)
		default:
			costOf(u.stack, u.stale).Idle[u.cause] += a.time
			unplaced[u.cause] -= a.time
		}
	}
	if unplaced != [model.Causes]int64{} {
		costOf(nil, false).Add(&Cost{Idle: unplaced})
	}
	return rows
}

// A LineRow is the cost of the stacks that have one site, or whose sites are in one function.
type LineRow struct {
	model.Site      // zero for the row of all that has no stack; its Line is 0 in the row of a function
	After      bool // as in [StackRow]
	Cost
}

// Lines returns a row for each [model.Site.LineKey], from the highest [Cost.Weight].
func Lines(stacks []StackRow) []LineRow {
	return groupBy(stacks, func(site model.Site) (key, shown model.Site) { return site.LineKey(), site })
}

// Functions returns a row for each function that holds a site, from the highest [Cost.Weight].
// A row leaves out the other functions of the user's that its function calls.
func Functions(stacks []StackRow) []LineRow {
	return groupBy(stacks, func(site model.Site) (key, shown model.Site) {
		site.Line = 0
		return site, site
	})
}

func groupBy(stacks []StackRow, group func(model.Site) (key, shown model.Site)) (rows []LineRow) {
	type rowKey struct {
		site  model.Site
		after bool
	}
	positions := map[rowKey]int{}
	for _, s := range stacks {
		key, shown := group(model.SiteOf(s.Stack))
		i, known := positions[rowKey{key, s.After}]
		if !known {
			i, positions[rowKey{key, s.After}], rows = len(rows), len(rows), append(rows, LineRow{Site: shown, After: s.After})
		}
		rows[i].Add(&s.Cost)
	}
	slices.SortStableFunc(rows, func(a, b LineRow) int {
		return cmp.Or(cmp.Compare(b.Weight(), a.Weight()), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Function, b.Function))
	})
	return rows
}
