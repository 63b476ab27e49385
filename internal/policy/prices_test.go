package policy

import (
	"errors"
	"io"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// priced returns what the prices say that a recorded program paid, as a percentage and in µs for each launch.
// It leaves out the first half of the launches, which load and compile.
func priced(t *testing.T, name string) (percent, each cost) {
	t.Helper()
	readers, err := recording.Open([]string{"../../test/testdata/" + name + ".gpuspan"})
	if err != nil {
		t.Fatal(err)
	}
	defer readers[0].Close()
	var launches []tally
	m := newMeter()
	for {
		ev, err := readers[0].Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Call:
			m.called(e)
		case *event.Return:
			m.returned(e)
		case *event.Work:
			m.ran(e)
		case *event.Watermark:
			m.settle(e.GPU, func(l *launch, c cost) { launches = append(launches, tally{c, l.called, max(l.end, l.returned)}) })
		}
	}
	launches = launches[len(launches)/2:]
	sum := tally{from: launches[0].to}
	for _, l := range launches[1:] {
		sum.cost, sum.to = sum.plus(l.cost), max(sum.to, l.to)
	}
	return sum.times(100 / (float64(sum.to-sum.from) - sum.on)), sum.times(0.001 / float64(len(launches)-1))
}

// The recordings are of programs like the benchmarks in docs/performance.md, but from other runs and hosts.
func TestPricesOfRealRecordingsAreNearTheMeasuredSlowdowns(t *testing.T) {
	for _, c := range []struct {
		recording   string
		inPercent   bool
		least, most cost
	}{
		{"generate", false, cost{3.5, 1.6}, cost{5.3, 3}},                    // a token of GPT-2: 4.2 µs, and 1.6 to 2.4 when off
		{"loops/server", false, cost{3, 1.6}, cost{5.3, 3}},                  // likewise, on an H100
		{"planted/cuda-launch-bound", false, cost{1.4, 0.9}, cost{1.8, 1.7}}, // an empty launch, on a fast and a slow host
		{"timed/accumulation", true, cost{0.5, 0}, cost{2, 0.1}},             // bound by the GPU, which hides the host's cost
		{"loops/jax", true, cost{0, 0}, cost{1, 0.1}},                        // likewise, and its graphs' launches block for milliseconds
	} {
		percent, got := priced(t, c.recording)
		t.Logf("%s: %.2f%% and %.2f µs, on and off", c.recording, percent, got)
		if c.inPercent {
			got = percent
		}
		if got.on < c.least.on || got.on > c.most.on || got.off < c.least.off || got.off > c.most.off {
			t.Errorf("%s: got %+v", c.recording, got)
		}
	}
}

// The figures are in µs, from an H200 that replayed a graph of 226 nodes and waited after each replay.
func TestMeasuredCostsOfAGraphAreWithinThePricesOfItsMeasuredCalls(t *testing.T) {
	const untraced = 1405
	for _, c := range []struct {
		timedNodes                     uint32
		shortest, longest, traced, off float64
	}{{0, 65, 130, 1474, 1465}, {226, 200, 500, 1890, 1515}} {
		price := func(call float64) cost { return graphCost(1000*call, 1000*call, c.timedNodes).times(0.001) }
		least, most := price(c.shortest), price(c.longest)
		if c.traced-untraced < least.on || c.traced-untraced > most.on || c.off-untraced < least.off || c.off-untraced > most.off {
			t.Errorf("%+v: the prices are from %+v to %+v", c, least, most)
		}
	}
}
