package shape

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// Jaeger opens a trace with every span showing, in the order of their starts, so an idle gap at the end of a step
// would be a thousand rows down. This file makes the few rows that come first and say where the step's time went.

const (
	maxGaps, maxRows = 8, 8

	// The time of a step, divided by each of these, is the least that is shown.
	gapDivisor       = 50  // of one gap
	shortGapsDivisor = 20  // of a cause's other gaps together
	leadDivisor      = 20  // of the host's lead over the GPU
	tailDivisor      = 100 // of the step's end that no other span reaches
)

var causeTexts = [model.Causes]string{
	model.IdleLaunch:  "launches too slow",
	model.IdleSync:    "host late after a sync",
	model.IdleHost:    "host busy outside CUDA",
	model.IdleCompile: "loading or compiling",
	model.IdleAlloc:   "allocating or freeing",
	model.IdleCopy:    "blocking copy",
	model.IdlePeer:    "waiting for a peer",
}

var gapNames, shortGapsNames = func() (long, short [model.Causes]string) {
	for cause, text := range causeTexts {
		long[cause], short[cause] = "GPU idle: "+text, "GPU idle, short gaps: "+text
	}
	long[model.Untraced], short[model.Untraced] = "GPU not traced", "GPU not traced, short gaps"
	return long, short
}()

// summarize returns at most the given number of spans, to go under root. They show the step's idle time,
// and the parts of its work if there are any. Together with root's own tree they reach the step's end.
func (s *Shaper) summarize(step *model.Stretch, root *Node, parts []*Node, most int) []*Node {
	if most <= 0 {
		return nil
	}
	rows := s.idleRows(step, root.ID)
	if len(parts) == 0 {
		rows = rows[:min(len(rows), most)]
		end := root.End
		reach := func(n *Node) { end = max(end, n.End) }
		root.Walk(reach)
		for _, row := range rows {
			reach(row)
		}
		if step.End-end <= step.Duration()/tailDivisor {
			return rows
		}
	}
	for _, row := range s.workRows(parts) {
		rows = s.push(rows, row)
	}
	overview := s.overview(root, min(root.Start, step.Start), step.End)
	// If the host ran far ahead, neither the program's range nor the overview shows how long the step took.
	if len(parts) > 0 && root.Range.Kind != model.StepRoot && step.Start-overview.Start > step.Duration()/leadDivisor {
		rows = s.push(rows, s.node(Group, root.ID.Derive(overviewSalt, 1), "whole step", step.Start, step.End).sumUp())
	}
	overview.Children = rows[:min(len(rows), most-1)]
	return append(s.list(1), overview.sumUp())
}

// overview returns an empty overview that begins before any of root's children.
func (s *Shaper) overview(root *Node, start, end int64) *Node {
	for _, child := range root.Children {
		// Jaeger's times are in microseconds, and it orders spans that start together as they happen to come.
		start = min(start, child.Start-int64(time.Microsecond))
	}
	return s.node(Group, root.ID.Derive(overviewSalt), "overview", start, end)
}

// idleRows returns a node for each of the longest gaps, and one for each cause that has much time in other gaps.
// The most time comes first.
func (s *Shaper) idleRows(step *model.Stretch, id model.SpanID) []*Node {
	rows := s.list(usualChildren)
	for i := range step.Gaps {
		gap := &step.Gaps[i]
		if gap.End-gap.Start >= step.Duration()/gapDivisor {
			n := s.node(Idle, id.Derive(idleSalt, uint64(i)), gapNames[gap.Cause], gap.Start, gap.End)
			n.Gap, n.Cause = gap, gap.Cause
			rows = s.push(rows, n.sumUp())
		}
	}
	longest := func(a, b *Node) int { return cmp.Compare(b.End-b.Start, a.End-a.Start) }
	slices.SortStableFunc(rows, longest)
	rows = rows[:min(len(rows), maxGaps)]

	unshown := step.Idle
	for _, row := range rows {
		unshown[row.Cause] -= row.End - row.Start
	}
	for cause, ns := range unshown {
		if ns > 0 && ns >= step.Duration()/shortGapsDivisor {
			n := s.node(ShortGaps, id.Derive(rowSalt, uint64(cause)), shortGapsNames[cause], step.Start, step.Start+ns)
			n.Cause = model.Cause(cause)
			rows = s.push(rows, n.sumUp())
		}
	}
	slices.SortStableFunc(rows, longest)
	return rows
}

// workRows returns a childless node for each part's time on the GPU, the most time first. If the parts are
// too many, those of one name share a row, which lasts as long as they kept the GPU busy.
func (s *Shaper) workRows(parts []*Node) []*Node {
	parts = slices.DeleteFunc(append(s.list(len(parts)), parts...), func(n *Node) bool { return n.Ops == 0 })
	rows := s.list(len(parts))
	clear(s.rows)
	for _, part := range parts {
		name := part.Name
		switch {
		case name == "" && len(parts) == 1:
			name = "work"
		case name == "":
			name = "other work"
		case len(parts) > maxRows:
			name = s.patterns.Of(naming.Label{Name: name})
		}
		row := s.rows[name]
		if row == nil || len(parts) <= maxRows {
			row = s.node(Group, part.ID.Derive(rowSalt), name, 0, 0)
			s.rows[name], rows = row, append(rows, row)
		}
		row.Children = s.push(row.Children, part)
	}
	for _, row := range rows {
		summed := len(s.measure(row).Children) > 1
		if summed {
			row.Name, row.End = row.Name+" on the GPU, summed", row.Start+row.Busy
		} else {
			row.Name += " on the GPU"
		}
		row.Children, row.pinned, row.notable = nil, false, false
		row.sumUp()
	}
	slices.SortStableFunc(rows, func(a, b *Node) int { return cmp.Compare(b.Busy, a.Busy) })
	return rows[:min(len(rows), maxRows)]
}
