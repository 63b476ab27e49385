//go:build gpu

package gpu

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestPersistentKernelLeavesMemoryBoundedAndLaunchesCounted(t *testing.T) {
	r := trace(t, "--max-spans-per-second=0", nvcc(t, "programs/persistent.cu")).Succeeded(t)
	r.Says(t, "until that kernel ends")
	r.Lacks(t, "SUSPECT", "--max-overhead", "paused", "without valid times", "never reported", "did not fit")
	var host, gpu [2]int
	var launches int
	if _, err := fmt.Sscanf(r.Stdout, "host %d gpu %d\nhost %d gpu %d\nlaunches %d", &host[0], &gpu[0], &host[1], &gpu[1], &launches); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + r.Stdout)
	// Unbounded, the 600,000 launches in between would take 24 MiB or more on each side.
	if host[1] > host[0]+4 || gpu[1] > gpu[0]+4 {
		t.Error("memory went on growing")
	}
	lost := int(r.Metrics.Of("gpuspan.events", "gpuspan.reason", "cupti_memory").Total().Value)
	seen := r.Spans.Named("empty").Count() + r.Spans.Named("memcpy DtoD").Count() + r.Spans.Named("spin").Count()/10
	// One graph comes before the threads start. A launch on each thread may fall in a switch, and
	// the 100 graphs that may be queued then are lost node by node.
	missing := 1 + launches + 400 - seen - lost
	if lost == 0 || missing < -1000 || missing > 8 {
		t.Errorf("of %d launches, %d have times and %d are counted as lost", 1+launches+400, seen, lost)
	}
	var after int
	for _, s := range r.Spans.Named("last") {
		after += s.Int("gpuspan.gpu.ops")
	}
	if after != 1300 || len(r.Spans.Named("persist")) != 1 {
		t.Errorf("%d of 1300 operations were traced after the kernel, which has %d spans", after, len(r.Spans.Named("persist")))
	}
	for _, s := range r.Spans.Named("spin") {
		each := s.Time() / max(1, s.Int("gpuspan.fold.count"))
		if each < 19_000 || each > 500_000 {
			t.Errorf("a node of 20 µs took %d ns, %d ns after its launch", each, s.Int("cuda.launch.delay_ns"))
		}
	}
}

// With --cuda-profiler-api, CUPTI is attached and its records are off, as after gpuspan ctl pause.
func TestPersistentKernelRunsDuringAPause(t *testing.T) {
	for _, flag := range []string{"--paused", "--cuda-profiler-api"} {
		r := testkit.Trace(t, filepath.Join(binaries, "gpuspan"), nil, flag, "timeout", "30", nvcc(t, "programs/persistent.cu"))
		r.Succeeded(t).Prints(t, "launches")
	}
}
