package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestOwnProfilerGetsItsCallsAndRecordsOnItsOwnClock(t *testing.T) {
	proton := filepath.Join(t.TempDir(), "libproton.so")
	if err := os.Rename(testkit.Compile(t, "testdata/proton.c", "-shared", "-fPIC"), proton); err != nil {
		t.Fatal(err)
	}
	t.Setenv("COPY", faultyCUPTI(t, t.TempDir(), 39))
	for name, c := range map[string]struct{ setUp, profiler string }{
		"linked":              {"cuda", "profiler"},
		"by dlsym":            {"cuda", "profiler=dlsym"},
		"with its own copy":   {"load=" + proton + " cuda", "profiler=look_up_in_copy"},
		"that is loaded late": {"cuda load=" + proton + " flushed flushed", "profiler=look_up_in_copy"},
	} {
		t.Run(name, func(t *testing.T) {
			session := " push=outside launches=3 pop " + c.profiler + " push=inside launches=20 pop results"
			r := runScript(t, "", c.setUp+session+session+" push=outside launches=3 pop").Succeeded(t)
			want := strings.Repeat("40 calls, 20 records, 20 timely\n", 2)
			if r.Stdout != want {
				t.Errorf("it saw %s", r.Stdout)
			}
			outside, inside := "outside(k k k)", " inside("+strings.Repeat("k ", 19)+"k) "
			r.Spans.WantForest(t, outside+inside+outside+inside+outside)
			r.Says(t, "Nothing was lost")
		})
	}
}

func TestPauseLeavesTheOwnProfilerItsRecords(t *testing.T) {
	job := startScript(t, "")
	job.order("cuda profiler launches=2")
	job.Ctl("pause")
	job.order("flushed flushed launches=3 results recording", "10 calls, 5 records, 5 timely", "0")
	job.finish().Succeeded(t).Spans.WantForest(t, "<script>(k k)")
}

func TestOwnProfilerGetsNoMoreAndNoLessThanAlone(t *testing.T) {
	for _, c := range []struct{ fault, orders, sees, says string }{
		{"", "profiler launches=10 collect=0 launches=5 collect=1 launches=3 collect=0 launches=2 results", "40 calls, 13 records, 13 timely\n", "20 GPU operations"},
		{"drop", "profiler launches=10 flushed dropped launches=2 dropped", "9\n2\n", "11 events dropped by CUPTI"},
		{"", "profiler launches=10 exit=0", "", "10 GPU operations"},
	} {
		r := runScript(t, c.fault, "cuda "+c.orders).Succeeded(t)
		r.Says(t, c.says)
		if r.Stdout != c.sees {
			t.Errorf("%s: it saw %s", c.orders, r.Stdout)
		}
	}
}
