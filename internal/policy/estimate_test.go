package policy

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
)

func TestEstimateHasNoMoreWorkThanFitsBetweenCapturePeriods(t *testing.T) {
	const ms = int64(time.Millisecond)
	for streams := int64(1); streams <= 2; streams++ {
		// Graphs fill a capture period of 10 ms. Then come 20,000 calls, in 100 ms.
		var e estimator
		for i := range int64(11) {
			e.call(uint64(1+i), i*ms)
			if i < 10 {
				e.ran(i*ms, streams*ms)
			}
		}
		e.skip(100*ms, true)
		e.call(20_012, 110*ms)
		var got model.Estimate
		e.addTo(&got)
		if got.Ops != 110 || got.Time != 110*streams*ms {
			t.Errorf("%d streams: got %+v", streams, got)
		}
	}
}
