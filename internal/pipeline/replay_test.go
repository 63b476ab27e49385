package pipeline

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func play(t *testing.T, paths []string, subscribers ...Subscriber) *stats.Recordings {
	t.Helper()
	readers, err := recording.Open(paths)
	if err != nil {
		t.Fatal(err)
	}
	result, err := ReplayRecordings(readers, correlate.Config{}, func() {}, subscribers...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

type counter struct {
	observers
	work uint64
}

func (*counter) Add(*model.Trace) {}

func (c *counter) Ran(*model.Process, *model.Launch, *model.Work) { c.work++ }

func TestEveryObserverIsTold(t *testing.T) {
	var first, second counter
	result := play(t, []string{"../../test/testdata/cupy.gpuspan"}, &first, &second)
	if first.work == 0 || first.work != result.Ledger.Work || second.work != first.work {
		t.Errorf("they saw %d and %d of %d operations", first.work, second.work, result.Ledger.Work)
	}
}
