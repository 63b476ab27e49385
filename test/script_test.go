package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// builtScripts holds the paths that script has built.
var builtScripts sync.Map

// script builds testdata/script.c and its stand-in for libcupti with some flags, once.
func script(t *testing.T, flags ...string) string {
	t.Helper()
	folder := filepath.Join(work, "script"+strings.NewReplacer("=", "", ",", "").Replace(strings.Join(flags, "")))
	path := filepath.Join(folder, "script")
	if _, done := builtScripts.Load(path); !done {
		faultyCUPTI(t, folder, 0, flags...)
		built := testkit.Compile(t, "testdata/script.c", append(flags, "-isystem", testkit.Headers(t, "13.2"),
			"-L"+folder, "-Wl,-z,now,--no-as-needed,-rpath,"+folder, "-l:libcupti.so.13")...)
		if err := os.Rename(built, path); err != nil {
			t.Fatal(err)
		}
		builtScripts.Store(path, true)
	}
	return path
}

// runScript traces a script, under the stand-in's fault if that is not empty.
func runScript(t *testing.T, fault, orders string, flags ...string) testkit.Result {
	t.Helper()
	r := testkit.Trace(t, gpuspan, []string{"FAULT=" + fault}, append(append(flags, script(t)), strings.Fields(orders)...)...)
	r.Spans.Check(t)
	return r
}

// A live script is a running script.c, which reads its orders from stdin.
type live struct {
	*testkit.Job
	collector *testkit.Collector
	t         *testing.T
}

func startScript(t *testing.T, fault string, flags ...string) live {
	t.Helper()
	c := testkit.NewCollector(t)
	l := live{testkit.Start(t, gpuspan, []string{"FAULT=" + fault}, append(append([]string{"--endpoint", c.GRPC}, flags...), script(t))...), c, t}
	l.order("")
	return l
}

// order sends orders to the script, and expects those lines in answer.
func (l live) order(orders string, lines ...string) {
	l.t.Helper()
	fmt.Fprintln(l.Input, orders)
	for _, line := range append(lines, "ok") {
		l.Expect(line)
	}
}

func (l live) finish() testkit.Result {
	l.t.Helper()
	r := l.Finish()
	r.Spans = l.collector.Spans()
	r.Lacks(l.t, "do not add up")
	return r
}
