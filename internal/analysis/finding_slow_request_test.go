package analysis

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestSlowRequestsAreExplainedAgainstTheUsualOneOfTheirPattern(t *testing.T) {
	found := watch(t, func(s *eventtest.Stream) {
		repeat(s, 30, func(i int) {
			s.In(fmt.Sprint("request ", i), func() {
				switch i {
				case 0:
					s.Call(event.OpLoad, func() { s.Sleep(time.Second) })
				case 9:
					s.Launch("prefill", 90*ms)
				case 13:
					s.Sleep(50 * ms)
				}
				computeAndWait(s, 10*ms)
			})
			s.In("large request", func() { computeAndWait(s, 60*ms) })
			s.Sleep(time.Duration(i) * 10 * ms)
		})
	}).Findings()
	f := wantOnly(t, found, "slow-request", `2 of 29 ranges of "request N"`, `"request 9" took 100 ms: 90.0 ms more on the GPU`,
		`"request 13" took 60.0 ms: 50.0 ms more on the host, the GPU the same`, "counts as warm-up", `in "request 9"`)
	wantAbout(t, f.Stake, 140*ms)
}
