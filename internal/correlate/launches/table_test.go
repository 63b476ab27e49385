package launches

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

var thread = &model.Thread{ID: 1}

func launch(table *Table, e event.Call, result uint32) *Call {
	table.NoteCall(e.Correlation)
	c := table.Launch(1, thread, &e)
	table.Return(c, &event.Return{Header: event.Header{Time: e.Time + 1}, Result: result}, false)
	table.Leave(c)
	return c
}

func TestLifeCycleOfACall(t *testing.T) {
	kernel, graph, copying := event.Call{Op: event.OpKernel}, event.Call{Op: event.OpGraph}, event.Call{Op: event.OpMemcpy}
	for _, c := range []struct {
		name   string
		call   event.Call
		result uint32
		steps  string
		want   state
		lacks  bool
	}{
		{"a launch awaits its work", kernel, 0, "", expected, true},
		{"a kernel has one record", kernel, 0, "timed", complete, false},
		{"which may lack times", kernel, 0, "untimed", complete, true},
		{"or never come", kernel, 0, "watermark", lost, true},
		{"a graph may have more nodes", graph, 0, "timed", partial, true},
		{"until the watermark", graph, 0, "timed watermark", complete, false},
		{"a copy of no bytes causes no work", copying, 0, "watermark", excused, false},
		{"but at the end a copy is due", copying, 0, "end", lost, true},
		{"a captured launch may run or not", event.Call{Op: event.OpKernel, Capturing: true}, 0, "", optional, false},
		{"and is not missed", event.Call{Op: event.OpKernel, Capturing: true}, 0, "end", excused, false},
		{"nor is one that failed", kernel, 1, "end", excused, false},
	} {
		var pool Pool
		var counts ledger.Ledger
		table, pending := NewTable(&pool, &counts), 0
		call := launch(table, c.call, c.result)
		call.Seal(&pending)
		for step := range strings.FieldsSeq(c.steps) {
			switch step {
			case "timed":
				table.Report(call, &event.Work{Op: event.OpKernel, Start: 5})
				pool.AddWork(call)
			case "untimed":
				table.Report(call, &event.Work{Op: event.OpKernel})
			case "watermark":
				table.SettleBefore(10)
			case "end":
				table.SettleAll(ledger.NeverReported)
			}
		}
		if call.state != c.want || call.LacksWork() != c.lacks || (pending == 0) != call.Settled() {
			t.Errorf("%s: the state is %d with %d pending; lacks work: %v", c.name, call.state, pending, call.LacksWork())
		}
	}
}

func TestACallIsRecycledOnlyWhenItsLastHolderLetsGo(t *testing.T) {
	for last := range 3 {
		var pool Pool
		table := NewTable(&pool, new(ledger.Ledger))
		c := table.Launch(1, thread, &event.Call{Op: event.OpKernel})
		steps := []func(){func() { table.Leave(c) }, func() { table.SettleAll(ledger.NeverReported) }, func() { pool.Release(c) }}
		for i := range steps {
			if len(pool.calls) != 0 {
				t.Fatalf("it was recycled after %d of 3 holders, ending with number %d", i, last)
			}
			steps[(last+1+i)%3]()
		}
		if len(pool.calls) != 1 {
			t.Errorf("it was recycled %d times", len(pool.calls))
		}
	}
}

func TestTheOldestUnfinishedLaunchOfEachStreamIsTheSuspect(t *testing.T) {
	table := NewTable(new(Pool), new(ledger.Ledger))
	for i, stream := range []uint32{1, 1, 1, 2} {
		launch(table, event.Call{Header: event.Header{Time: int64(10 * (i + 1))}, Correlation: uint32(i), Op: event.OpKernel, Stream: stream}, 0)
	}
	table.Waited(event.OpStreamSync, Stream{ID: 1}, 15)
	var outcomes []model.Outcome
	var suspects []*model.Pending
	table.JudgeAwaited(true, func(v Verdict) {
		outcomes = append(outcomes, v.Outcome)
		if v.Suspect != nil {
			suspects = append(suspects, v.Suspect)
		}
	})
	want := []model.Outcome{model.Finished, model.Suspect, model.Unknown, model.Suspect}
	if !slices.Equal(outcomes, want) || suspects[0].Later != 1 || suspects[1].Later != 0 {
		t.Errorf("the outcomes are %v, and the suspects %+v", outcomes, suspects)
	}
}
