package graphs

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

type openRange struct {
	model.Range
	slot  Slot
	outer Range
}

func (r *openRange) Capturable() (*model.Range, *Slot) { return &r.Range, &r.slot }
func (r *openRange) Outer() Range                      { return r.outer }

func open(outer Range, name string, start int64) Range {
	r := &openRange{outer: outer}
	r.Name, r.Message, r.Start = name, name, start
	return r
}

// build makes a graph at time 10 with one node, which has the graph's id. The node is in two ranges that
// began after the graph, and in one that began before it.
func build(table *Table, id uint32, innermost string) {
	table.Change(&event.Graph{Header: event.Header{Time: 10}, Change: event.GraphCreated, ID: id})
	in := open(open(open(nil, "main", 1), "layer", 11), innermost, 12)
	table.AddNode(&event.Graph{Change: event.GraphNodeAdded, ID: id, Node: uint64(id)}, in, nil)
}

func path(n *model.Node) (text string) {
	if n == nil {
		return "unknown"
	}
	for r := n.Range; r != nil; r = r.Parent {
		text = "/" + r.Name + text
	}
	return text
}

func TestACloneHasTheRangesThatBeganAfterItsGraph(t *testing.T) {
	table := NewTable(t.FailNow)
	build(table, 1, "mlp")
	table.Change(&event.Graph{Change: event.GraphCreated, ID: 2})
	table.Change(&event.Graph{Change: event.GraphNodeAdded, ID: 2, Node: 7, From: 1})
	got := path(table.Node(7, 20))
	if got != "/layer/mlp" {
		t.Errorf("the clone is in %q", got)
	}
}

func TestAnUpdateKeepsRangesOnlyIfTheNewNodesWereMadeAlike(t *testing.T) {
	for innermost, want := range map[string]string{"mlp": "/layer/mlp", "attention": "unknown"} {
		table := NewTable(t.FailNow)
		build(table, 1, "mlp")
		build(table, 2, innermost)
		table.Change(&event.Graph{Header: event.Header{Time: 50}, Change: event.GraphUpdated, ID: 1, From: 2})
		before, after := path(table.Node(1, 49)), path(table.Node(1, 51))
		if before != "/layer/mlp" || after != want {
			t.Errorf("updated from %s, the node is in %q and then in %q", innermost, before, after)
		}
	}
}

func TestARestoredGraphLeavesOutRangesThatAreNotKept(t *testing.T) {
	table, restored := NewTable(t.FailNow), NewTable(t.FailNow)
	build(table, 1, "mlp")
	restored.Restore(table.Restate(1, 20)[0].(*job.LiveGraph), func(a *event.Annotation) (string, bool) { return a.Message, a.Message != "layer" })
	got := path(restored.Node(1, 30))
	if got != "/mlp" {
		t.Errorf("the node is in %q", got)
	}
}

func TestADestroyedGraphLeavesNothingOnceTheWatermarkPasses(t *testing.T) {
	table := NewTable(t.FailNow)
	build(table, 1, "mlp")
	table.Change(&event.Graph{Header: event.Header{Time: 50}, Change: event.GraphDestroyed, ID: 1})
	table.Forget(51)
	if len(table.byID)+len(table.nodes)+len(table.destroyed)+table.text > 0 {
		t.Errorf("the table is %+v", table)
	}
}

// buildAt makes a graph with one node, which has the graph's id, outside any range.
func buildAt(table *Table, id uint32, stack *event.Stack) {
	table.Change(&event.Graph{Change: event.GraphCreated, ID: id})
	table.AddNode(&event.Graph{Change: event.GraphNodeAdded, ID: id, Node: uint64(id)}, nil, stack)
}

func TestANodeHasTheStackOfTheCodeThatItRunsNow(t *testing.T) {
	first, second, third := eventtest.NewStack("a.py:1 f"), eventtest.NewStack("a.py:2 f"), eventtest.NewStack("a.py:3 f")
	table, restored := NewTable(t.FailNow), NewTable(t.FailNow)
	for i, stack := range []*event.Stack{first, second, third} {
		buildAt(table, uint32(i+1), stack)
	}
	table.Change(&event.Graph{Change: event.GraphCreated, ID: 9})
	table.Change(&event.Graph{Change: event.GraphNodeAdded, ID: 9, Node: 9, From: 1})
	check := func(table *Table, node uint64, launched int64, want *event.Stack) {
		t.Helper()
		got := table.Node(node, launched).Stack
		if got != want {
			t.Errorf("at %d, node %d has the stack %v, not %v", launched, node, got, want)
		}
	}
	update := func(at int64, id uint32, from uint64) {
		table.Change(&event.Graph{Header: event.Header{Time: at}, Change: event.GraphUpdated, ID: id, From: from})
	}
	update(50, 9, 2)
	check(table, 9, 49, first)
	check(table, 9, 51, second)
	check(table, 1, 51, first)
	update(60, 9, 3)
	check(table, 9, 49, nil)
	check(table, 9, 51, second)
	for _, e := range table.Restate(1, 65) {
		restored.Restore(e.(*job.LiveGraph), nil)
	}
	check(restored, 9, 66, third)
	update(70, 0, 1)
	check(table, 9, 71, nil)
	check(table, 1, 71, first)
}

func TestAMissingStackCostsAnUpdatedGraphNoRanges(t *testing.T) {
	table := NewTable(t.FailNow)
	build(table, 1, "mlp")
	build(table, 2, "mlp")
	table.AddNode(&event.Graph{Change: event.GraphNodeAdded, ID: 1, Node: 11}, nil, eventtest.NewStack("a.py:1 f"))
	table.AddNode(&event.Graph{Change: event.GraphNodeAdded, ID: 2, Node: 12}, nil, nil)
	table.Change(&event.Graph{Header: event.Header{Time: 50}, Change: event.GraphUpdated, ID: 1, From: 2})
	got := path(table.Node(1, 51))
	if got != "/layer/mlp" {
		t.Errorf("the node is in %q", got)
	}
}
