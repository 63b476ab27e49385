package stats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

func rangeTrace(name string, ns int64) *model.Trace {
	return &model.Trace{Root: &model.Range{End: ns, Label: naming.Label{Name: name}}}
}

func TestTablesAreBoundedByBytesAndKeepTheirTotals(t *testing.T) {
	const n = 10_000
	long := strings.Repeat("x", 4000)
	for _, detailed := range []bool{false, true} {
		tables := Tables{Detailed: detailed}
		for i := range n {
			tables.Add(rangeTrace(fmt.Sprint(long, i), 1))
		}
		var size int
		var count uint64
		for name, row := range tables.RangesByName() {
			size, count = size+len(name), count+row.Whole.Host.Count
		}
		if size > 9<<20 || count != n {
			t.Errorf("%d ranges take %d bytes", count, size)
		}
	}
}

func TestFullTablesStillCountEveryKernelAndFailure(t *testing.T) {
	const n = 3 * MaxRows
	for _, detailed := range []bool{false, true} {
		tables := Tables{Detailed: detailed}
		for i := range n {
			name := fmt.Sprint("k", i)
			tables.Add(window(nil, launch(0, name, 2)))
			tables.Add(&model.Trace{Root: &model.Range{Kind: model.Window, Marks: []model.Mark{{Failure: &event.Failure{Function: name}}}}})
		}
		var total int64
		var failed uint64
		kernels, failures := tables.Kernels(), tables.Failures()
		for _, row := range kernels {
			total += row.Total
		}
		for _, f := range failures {
			failed += f.Count
		}
		if total != 2*n || failed != n || len(kernels) > 2*MaxRows+1 || len(failures) > MaxRows+1 || kernels[0].Name != otherNames {
			t.Errorf("%d rows have %d ns, and %d rows have %d failures", len(kernels), total, len(failures), failed)
		}
	}
}

func TestOnlyALongSeriesOfNamesSharesARow(t *testing.T) {
	var tables Tables
	for i := range naming.MinSeries {
		tables.Add(rangeTrace(fmt.Sprint("step ", i), 10))
		tables.Add(rangeTrace(fmt.Sprint("stage ", i%2), 1))
	}
	want := []Row{
		{Name: "step N", Count: 20, Total: 200, Mean: 10, Max: 10},
		{Name: "stage 0", Count: 10, Total: 10, Mean: 1, Max: 1},
		{Name: "stage 1", Count: 10, Total: 10, Mean: 1, Max: 1},
	}
	if !slices.Equal(tables.Ranges(), want) {
		t.Errorf("got %+v", tables.Ranges())
	}
}

func TestBusyTimeLeavesOutRangesThatWereNotCapturedWhole(t *testing.T) {
	var tables Tables
	for _, untraced := range []bool{false, true} {
		trace := rangeTrace("step", 100)
		trace.Root.Ops, trace.Root.Busy, trace.Root.Untraced = 1, 30, untraced
		tables.Add(trace)
	}
	row := tables.Ranges()[0]
	if row.Count != 2 || row.Busy != 30 {
		t.Errorf("got %+v", row)
	}
}
