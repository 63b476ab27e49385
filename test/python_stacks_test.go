package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestOrdinaryUsersPythonHasLinesForWaitsAndSamplesByDefault(t *testing.T) {
	t.Parallel()
	const script = "testdata/loader.py"
	python, standIn, path := testkit.Tool(t, "pythons", "python-3.12/bin/python"), faultyCUPTI(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "run")
	testkit.Trace(t, gpuspan, []string{"FAULT="}, "--cupti", standIn, "-o", path, python, script, standIn).Succeeded(t)

	source := strings.Split(testkit.ReadFile(t, script), "\n")
	found := map[string]int{}
	count := func(kind string, stack *event.Stack) {
		site := stack.Site()
		if site != nil && strings.HasSuffix(site.File, script) && strings.HasSuffix(source[site.Line-1], "# "+kind) {
			found[kind]++
		}
	}
	eachEvent(t, path, func(ev event.Event) {
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Call:
			count("wait", e.Stack)
		case *event.Sample:
			count("sample", e.Stack)
		}
	})
	if found["wait"] != 10 || found["sample"] == 0 {
		t.Errorf("got %v", found)
	}
}

// The notice shows that the library was found, though no Python runs.
func TestPythonThatIsLoadedAfterCUDAIsFound(t *testing.T) {
	t.Parallel()
	library := testkit.Tool(t, "pythons", "python-3.9/lib/libpython3.9.so")
	runScript(t, "", "cuda launch load="+library+" flushed flushed sleep=300 sync=0").Succeeded(t).Says(t, "a Python before 3.10")
}
