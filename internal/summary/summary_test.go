package summary

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

func TestTablesAreBoundedByBytesAndKeepTheirTotals(t *testing.T) {
	const n = 10_000
	var totals Totals
	long := strings.Repeat("x", 4000)
	for i := range n {
		totals.Add(&model.Trace{Root: &model.Range{End: 1, Label: naming.Label{Name: fmt.Sprint(long, i)}}})
	}
	var bytes int
	var count uint64
	for name, row := range totals.ranges.rows {
		bytes, count = bytes+len(name), count+row.Count
	}
	if bytes > 9<<20 || count != n {
		t.Errorf("%d ranges take %d bytes", count, bytes)
	}
}

func TestEndingsNameTheirSignal(t *testing.T) {
	for want, exit := range map[string]job.Exit{
		"":                                     {Known: true},
		"ended with status 3":                  {Known: true, Code: 3},
		"ended with status 255":                {Known: true, Code: 255},
		"was killed by SIGSEGV (status 139)":   {Known: true, Code: 139, Signal: 11},
		"was killed by signal 40 (status 168)": {Known: true, Code: 168, Signal: 40},
		"ended with status 134, which is how a shell reports SIGABRT": {Known: true, Code: 134},
	} {
		if got := Ending(exit); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
