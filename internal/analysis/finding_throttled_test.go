package analysis

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestOnlyAFaultThatSlowsTheClockIsThrottling(t *testing.T) {
	for _, c := range []struct {
		reason   event.Throttle
		clock    int64
		from, to int64    // seconds of a run of 10
		evidence []string // nil if there is no finding
	}{
		{event.ThrottleThermal | event.ThrottlePowerCap, 1000, 0, 10, []string{"heat held", "1000 MHz", "its maximum of 2000 MHz", "88 °C", "fans"}},
		{event.ThrottleHardware | event.ThrottlePowerBrake, 500, 5, 10, []string{"its power supply held", "its usual 2000 MHz", "5.25 s into", "cables"}},
		{event.ThrottlePowerCap, 1000, 0, 10, nil},
		{event.ThrottleClockSetting, 1000, 0, 10, nil},
		{event.ThrottleThermal, 1900, 0, 10, nil},
		{event.ThrottleThermal, 1500, 4, 5, nil},
	} {
		r := watch(t, func(s *eventtest.Stream) {
			s.Measure(eventtest.MadeUpGPU{Uses: eventtest.KernelUses, Change: func(r *event.Reading) {
				if r.Since >= c.from*1e9 && r.Since < c.to*1e9 {
					r.Throttle, r.SMClock, r.Celsius = c.reason, c.clock, 88
				}
			}})
			repeat(s, 200, func(int) {
				s.LaunchWork(eventtest.Shaped("matmul", 1000, 256), 50*ms)
				s.Sync()
			})
		})
		if c.evidence == nil {
			wantNone(t, r, "bound by compute, at 90% of the peak")
			continue
		}
		f := wantOnly(t, r.Findings(), "throttled", c.evidence...)
		want := float64(c.to-c.from) * 1e9 * (1 - float64(c.clock)/2000)
		if float64(f.Stake) < 0.9*want || float64(f.Stake) > want {
			t.Errorf("the stake is %d; want about %.0f", f.Stake, want)
		}
	}
}
