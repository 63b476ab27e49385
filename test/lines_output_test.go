package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// madeUpTraining records a loop in that file, with that many lines above it. If slower is set, its second line launches slower work.
func madeUpTraining(t *testing.T, file string, above int, loading time.Duration, slower bool) string {
	t.Helper()
	return madeUpRun(t, func(s *eventtest.Stream) {
		at := func(line int, body func()) {
			s.At(eventtest.NewStack("/lib/module.py:9 call", fmt.Sprintf("%s:%d step", file, above+line), fmt.Sprintf("%s:%d <module>", file, above+6)), body)
		}
		for range 50 {
			at(2, func() { s.Away(loading, event.Sleeping) })
			at(3, func() { s.Launch("gemm", map[bool]time.Duration{false: 4, true: 6}[slower]*time.Millisecond) })
			at(4, func() { s.Launch("adam", 2*time.Millisecond) })
			at(5, s.Sync)
			s.Flush()
		}
	})
}

func TestDiffNamesTheLinesThatChanged(t *testing.T) {
	before := madeUpTraining(t, "/ci/base/a|b.py", 0, 12*time.Millisecond, false)
	shifted := check(t, 0, before, madeUpTraining(t, "/ci/head/a|b.py", 4, 12*time.Millisecond, false))
	if shifted.Lines == nil || len(shifted.Lines) > 0 {
		t.Errorf("a shift gave %+v", shifted.Lines)
	}
	after := madeUpTraining(t, "/ci/head/a|b.py", 4, 21*time.Millisecond, true)
	first := check(t, 1, before, after).Lines[0]
	if first.Kind != "idle" || first.SiteA != "/ci/base/a|b.py:2" || first.SiteB != "/ci/head/a|b.py:6" || !first.Estimated {
		t.Errorf("got %+v", first)
	}
	cli(t, "diff", before, after).Succeeded(t).Prints(t, `The line with the largest change is "a|b.py:6", with about 9`, "GPU  a|b.py:7 step (a|b.py:3 in A)")
	cli(t, "diff", "--markdown", before, after).Succeeded(t).Prints(t, "is `a|b.py:6`,", "| `a\\|b.py:7 step (a\\|b.py:3 in A)` | +2")
	cli(t, "diff", "--json", "testdata/graphs.gpuspan", "testdata/graphs.gpuspan").Succeeded(t).Lacks(t, `"lines"`)
}

func TestPprofAnnotatesTheSource(t *testing.T) {
	folder := t.TempDir()
	source, profile := filepath.Join(folder, "train.py"), filepath.Join(folder, "gpu.pprof")
	must(t, os.WriteFile(source, []byte("def step():\n  load()\n  forward()\n  update()\n  wait()\nstep()\n"), 0o600))
	cli(t, "export", "-o", profile, madeUpTraining(t, source, 0, 12*time.Millisecond, false)).Succeeded(t)
	for index, want := range map[string]string{"gpu": `200ms +3: +forward`, "wait": `(299\.\d+|300)ms +5: +wait`, "idle": `5[89]\d[.\d]*ms +2: +load`} {
		listing := testkit.Run(t, testkit.Command(t, "go", "tool", "pprof", "-sample_index", index, "-list", "step", profile)).Succeeded(t).Stdout
		if !regexp.MustCompile(want).MatchString(listing) || !strings.Contains(listing, "step in "+source) {
			t.Errorf("%s lacks %q:\n%s", index, want, listing)
		}
	}
}
