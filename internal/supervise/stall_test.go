package supervise

import (
	"os"
	"testing"
	"time"
)

func TestWorkIsToldFromAStall(t *testing.T) {
	for cpuPerTick, want := range map[time.Duration]time.Duration{50 * time.Microsecond: 100 * time.Second, 5 * time.Millisecond: 41 * time.Second} {
		w := stallDetector{tick: time.Second}
		for round := range 2 {
			for range 100 {
				w.ticked(w.cpu + cpuPerTick)
			}
			if w.idle != want {
				t.Errorf("in round %d, at %v a tick, it was idle for %v, want %v", round, cpuPerTick, w.idle, want)
			}
			w.progressed()
		}
	}
	if cpuTime(os.Getpid()) <= 0 {
		t.Error("this process has used no CPU time")
	}
}
