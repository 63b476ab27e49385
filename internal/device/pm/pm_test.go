package pm

import (
	"math"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDeclarationsMatchNVIDIAsHeaders(t *testing.T) {
	for _, release := range []string{"12.9", "13.2"} {
		testkit.Compile(t, "testdata/abi.cc", "-c", "-isystem", testkit.Headers(t, release))
	}
}

func TestSamplesMoveToTheEventsClockAndNeverOverlap(t *testing.T) {
	const date, now, ms = int64(1.7e18), int64(500e9), int64(1e6)
	var clock sampleClock
	clock.set(func() int64 { return now }, func() int64 { return date })
	for _, c := range []struct {
		name       string
		start, end int64 // from the date
		want       [2]int64
	}{
		{"the first, whose start is not valid", -date, -9 * ms, [2]int64{}},
		{"an ordinary one", -9 * ms, -8 * ms, [2]int64{now - 9*ms, now - 8*ms}},
		{"one that overlaps a little", -8*ms - 900, -7 * ms, [2]int64{now - 8*ms, now - 7*ms}},
		{"one that comes again", -8 * ms, -7 * ms, [2]int64{}},
		{"one after a hole", -3 * ms, -2 * ms, [2]int64{now - 3*ms, now - 2*ms}},
		{"one from after the date was set forward", 3600e9, 3600e9 + ms, [2]int64{}},
		{"one that ends before it starts", -ms, -ms - 1, [2]int64{}},
	} {
		var s event.CounterSample
		var got [2]int64
		if clock.place(&s, date+c.start, date+c.end, now) {
			got = [2]int64{s.Start, s.End}
		}
		if got != c.want {
			t.Errorf("%s is at %v; want %v", c.name, got, c.want)
		}
	}
}

func TestValuesAreThousandths(t *testing.T) {
	got, valid := sampleOf(100.4, 94.26, 0, 0.001)
	if !valid || got != (event.CounterSample{SMActive: 1000, TensorActive: 943, SMIssue: 1}) {
		t.Errorf("got %+v", got)
	}
	for _, bad := range []float64{math.NaN(), math.Inf(1), -1} {
		if _, valid := sampleOf(1, bad, 1, 1); valid {
			t.Errorf("%v counts as a measurement", bad)
		}
	}
}
