package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// faultyThrottles leaves out the power cap, which every busy GPU reaches, and clocks that someone has set on purpose.
const faultyThrottles = event.ThrottleThermal | event.ThrottleHardwareThermal | event.ThrottlePowerBrake | event.ThrottleHardware | event.ThrottleSyncBoost

// throttling sums up a process's busy time by the state of its GPU's clock. With several GPUs, the slowest counts.
type throttling struct {
	busy     int64
	ordinary stats.Mean                       // the clock while busy, and not throttled by a fault
	reasons  [len(naming.Throttles)]throttled // by the gravest reason
}

type throttled struct {
	busy     int64
	clock    stats.Mean
	readings int
	first    int64
	latest   *event.Reading
	celsius  float32 // the highest
}

func (t *throttling) add(gpus []*model.GPU, s *model.Stretch) {
	// A long stretch is taken in parts, since the clock may change during it.
	const longest, mostParts = 250e6, 64
	parts := min(s.Duration()/longest+1, mostParts)
	for i := range parts {
		at := s.Start + s.Duration()/parts*(i+1)
		var slowest *event.Reading
		for _, gpu := range gpus {
			r := gpu.ReadingAt(at)
			if r != nil && r.SMClock > 0 && r.MaxSMClock > 0 && (slowest == nil || compareClocks(r, slowest) < 0) {
				slowest = r
			}
		}
		if slowest != nil {
			t.addPart(slowest, s.Busy/parts, max(slowest.Time, s.Start))
		}
	}
}

// compareClocks puts a GPU with a fault before one that is merely idle.
func compareClocks(a, b *event.Reading) int {
	return cmp.Or(cmp.Compare(min(b.Throttle&faultyThrottles, 1), min(a.Throttle&faultyThrottles, 1)), cmp.Compare(a.SMClock, b.SMClock))
}

func (t *throttling) addPart(r *event.Reading, busy, at int64) {
	t.busy += busy
	i := slices.IndexFunc(naming.Throttles[:], func(reason naming.ThrottleReason) bool { return r.Throttle&reason.Bits&faultyThrottles != 0 })
	if i < 0 {
		if r.Utilization != 0 { // an idle GPU lowers its clock
			t.ordinary.Add(float64(r.SMClock), float64(busy))
		}
		return
	}
	reason := &t.reasons[i]
	reason.clock.Add(float64(r.SMClock), float64(busy))
	reason.busy, reason.first, reason.celsius = reason.busy+busy, cmp.Or(reason.first, at), max(reason.celsius, r.Celsius)
	if reason.latest != r {
		reason.latest, reason.readings = r, reason.readings+1
	}
}

// findThrottled looks for a GPU whose clock a fault has held a tenth below the usual, at a cost of 5% of the time.
func findThrottled(q *inquiry) {
	for _, p := range q.parts {
		t := &p.gauges.throttling
		for i := range t.reasons {
			reason := &t.reasons[i]
			if reason.readings < minRepeats || reason.busy == 0 {
				continue
			}
			clock, usual, against := reason.clock.Value(), float64(reason.latest.MaxSMClock), "its maximum of"
			if t.ordinary.Weight() >= float64(t.busy)/10 {
				usual, against = t.ordinary.Value(), "its usual"
			}
			stake := int64(float64(reason.busy) * (1 - clock/usual))
			if clock > 0.9*usual || !reaches(stake, 0.05, max(p.whole, t.busy)) {
				continue
			}
			f := Finding{Kind: "throttled", Title: "Throttled: the GPU's clock is held down", Stake: stake, Advice: throttleAdvice(naming.Throttles[i].Bits)}
			f.Evidence = fmt.Sprintf("For %s of the GPU's busy time, %s held the SMs' clock at %.0f MHz, against %s %.0f MHz. The GPU is %s",
				display.Share(reason.busy, t.busy), naming.Throttles[i].Text, clock, against, usual, display.Label(reason.latest.UUID))
			if reason.celsius > 0 {
				f.Evidence += fmt.Sprintf(", and reached %.0f °C", reason.celsius)
			}
			f.Evidence += "."
			q.found(f, place{process: p.watched, at: reason.first}, 0)
		}
	}
}

func throttleAdvice(reason event.Throttle) string {
	cure := "Check the machine's cooling and its power supplies"
	switch {
	case reason&event.ThrottleThermal != 0:
		cure = "Check the machine's fans, airflow and inlet temperature"
	case reason&event.ThrottlePowerBrake != 0:
		cure = "Check the machine's power supplies and the GPU's cables"
	case reason&event.ThrottleSyncBoost != 0:
		cure = "Find the slowest GPU of the group"
	}
	return "No change to the program helps. " + cure + ", or move the job to another GPU. nvidia-smi -q -d PERFORMANCE,TEMPERATURE shows the state."
}
