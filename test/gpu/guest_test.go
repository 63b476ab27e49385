//go:build gpu

package gpu

import (
	"path/filepath"
	"testing"
)

func TestOwnProfilerGetsItsKindsAndRangesOnItsOwnClock(t *testing.T) {
	all := releases(t)
	for _, c := range []struct{ calls, library string }{
		{"classic", all[0].library}, {"classic", newestRelease(t).library}, {"scoped", newestRelease(t).library},
	} {
		r := trace(t, nvcc(t, "programs/guest.cu"), c.calls, c.library).Succeeded(t)
		want := "kind 12: 1\nkind 12 during: 1\nkind 25: 1\nkind 3: 10\nkind 50: 1\n"
		if r.Stdout != want {
			t.Errorf("%v: it saw\n%s", c, r.Stdout)
		}
		r.Says(t, "Nothing was lost")
		for _, name := range []string{"before", "during", "after"} {
			r.Spans.One(t, name).Want(t, map[string]any{"gpuspan.gpu.ops": 10})
		}
	}
}

func TestGraphThatWasCapturedUnderAProfilerRunsAsUntraced(t *testing.T) {
	needGPU(t)
	for _, flag := range []string{"--", "--whole-graphs"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			r := trace(t, flag, "python3", filepath.Join(work, "programs/graph_under_profiler.py")).Succeeded(t)
			r.Prints(t, `^505\.0\n$`)
			r.Says(t, "Nothing was lost")
			for _, s := range r.Spans.Named("replay") {
				s.Want(t, map[string]any{"gpuspan.gpu.ops": 2})
			}
		})
	}
}
