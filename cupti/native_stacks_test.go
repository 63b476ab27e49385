package cupti_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/nvtx"
)

// A placed is a mark or a range. In these programs, its message is the site that it should have.
type placed struct {
	message string
	stack   *event.Stack
}

func (p placed) String() string {
	if p.stack == nil {
		return p.message + " has no stack"
	}
	return fmt.Sprintf("%s has %+v", p.message, *p.stack)
}

func (p placed) site() string {
	f := p.stack.Site()
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)
}

func (p placed) function() string { return strings.Fields(p.message)[0] }

func (p placed) passes(function string) bool {
	return p.stack != nil && slices.ContainsFunc(p.stack.Frames, func(f event.Frame) bool { return f.Function == function })
}

func collectPlaced(t *testing.T, into *[]placed) func(event.Event) {
	return func(e event.Event) {
		// Only some events matter here.
		switch e := e.(type) {
		case *event.Mark:
			*into = append(*into, placed{e.Message, e.Stack})
		case *event.Push:
			*into = append(*into, placed{e.Message, e.Stack})
		case *event.RangeStart:
			*into = append(*into, placed{e.Message, e.Stack})
		case *event.Loss:
			t.Errorf("lost %+v", e)
		}
	}
}

// placedBy runs a command with all stacks. Its records are read once it has exited and afterwards has run.
func placedBy(t *testing.T, afterwards func(), argv ...string) (all []placed) {
	t.Helper()
	listener, cmd := listenerFor(t, []cupti.Option{cupti.WithAllStacks(), cupti.WithBufferSize(8 << 20)}, os.Environ(), argv)
	defer listener.Close()
	testkit.Run(t, cmd).Succeeded(t)
	if afterwards != nil {
		afterwards()
	}
	ended, end := context.WithCancel(context.Background())
	end()
	listener.Run(ended, collectPlaced(t, &all))
	return all
}

func buildNative(t *testing.T, source string, flags ...string) string {
	t.Helper()
	path, err := filepath.Abs(programs + "native/" + source)
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Compile(t, path, append(flags, "-isystem", testkit.Headers(t, "13.2"))...)
}

func checkSites(t *testing.T, all []placed, count int) {
	t.Helper()
	if len(all) != count {
		t.Fatalf("got %d events, want %d", len(all), count)
	}
	for _, p := range all {
		if p.site() != p.message {
			t.Errorf("%v", p)
		}
	}
}

func checkWhole(t *testing.T, all []placed) {
	t.Helper()
	for _, p := range all {
		if p.stack == nil || p.stack.Truncated || strings.Contains(p.String(), "libgpuspan") {
			t.Errorf("%v", p)
		}
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	testkit.Run(t, testkit.Command(t, testkit.Program(t, program), args...)).Succeeded(t)
}

func TestNativeStacksNameTheLineHoweverCWasBuilt(t *testing.T) {
	for _, flags := range []string{"-O0 -g", "-O2 -g -fPIE -pie", "-O2 -gdwarf-4 -fno-PIE -no-pie", "-O2 -g1 -gz -flto", "-O2 -g -ffunction-sections -Wl,--gc-sections"} {
		t.Run(flags, func(t *testing.T) {
			all := placedBy(t, nil, buildNative(t, "places.c", strings.Fields(flags)...), "ordinary")
			checkSites(t, all, 7)
			checkWhole(t, all)
			for _, p := range all {
				if p.passes("main") == (p.function() == "in_thread") || p.function() == "inlined" && !p.passes("ordinary") {
					t.Errorf("%v", p)
				}
			}
		})
	}
}

func TestASourceThatWasCompiledByARelativePathHasItsWholePath(t *testing.T) {
	const source = programs + "native/places.c"
	want, err := filepath.Abs(source)
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		built := testkit.Compile(t, source, "-O2", version, "-isystem", testkit.Headers(t, "13.2"))
		for _, p := range placedBy(t, nil, built, "ordinary") {
			if !strings.Contains(p.site(), " "+want+":") {
				t.Errorf("with %s, %v", version, p)
			}
		}
	}
}

func TestNativeStacksInAwkwardPlaces(t *testing.T) {
	places := buildNative(t, "places.c", "-O2", "-g")
	t.Run("libraries that come and go", func(t *testing.T) {
		first, second := buildNative(t, "plugin.c", "-g", "-shared", "-fPIC"), buildNative(t, "plugin.c", "-g", "-shared", "-fPIC", "-DSECOND")
		all := placedBy(t, nil, places, "plugins", first, second, first)
		checkSites(t, all, 4)
		checkWhole(t, all)
	})
	t.Run("an installed package", func(t *testing.T) {
		p := placedBy(t, nil, places, "plugins", installedPlugin(t))[1]
		if !p.passes("run") || !strings.HasPrefix(p.site(), "plugins ") {
			t.Errorf("%v", p)
		}
	})
	t.Run("a library that first uses NVTX in a fork handler", func(t *testing.T) {
		checkSites(t, placedBy(t, nil, places, "forks", buildNative(t, "plugin.c", "-g", "-shared", "-fPIC")), 1)
	})
	t.Run("a sandbox that refuses process_vm_readv", func(t *testing.T) {
		all := placedBy(t, nil, places, "sandboxed")
		checkSites(t, all, 7)
		checkWhole(t, all)
	})
	t.Run("another thread holds the loader's lock", func(t *testing.T) {
		checkSites(t, placedBy(t, nil, places, "loader_is_locked"), 1)
	})
	t.Run("stacks that cannot be followed to their end", func(t *testing.T) {
		all := placedBy(t, nil, places, "broken")
		checkSites(t, all, 6)
		for _, p := range all {
			if p.stack != nil && (!p.stack.Truncated || p.passes("main")) {
				t.Errorf("%v", p)
			}
		}
	})
	t.Run("more stacks than the buffer holds", func(t *testing.T) {
		all := placedBy(t, nil, places, "flood")
		taken := slices.DeleteFunc(slices.Clone(all), func(p placed) bool { return p.stack == nil })
		if len(all) != 20000 || len(taken) < 50 || len(taken) == len(all) {
			t.Fatalf("%d of %d marks have a stack", len(taken), len(all))
		}
		checkSites(t, taken, len(taken))
		if taken[0].stack != taken[len(taken)-1].stack {
			t.Error("equal stacks are not shared")
		}
	})
}

// The program ends with an error if a hook uses its heap.
func TestNativeStacksAreTakenInsideAnAllocator(t *testing.T) {
	anywhere := program(t, "anywhere.c")
	for scenario, function := range map[string]string{"allocator": "every_kind_of_call", "dying_threads": "free"} {
		all := placedBy(t, nil, anywhere, scenario, "0")
		if !slices.ContainsFunc(all, func(p placed) bool { return p.passes(function) }) {
			t.Errorf("no stack passes %s, and the first is %v", function, all[0])
		}
	}
}

func TestTheSiteIsOutsideWhatNvccLinksIntoAProgram(t *testing.T) {
	cudart := buildNative(t, "runtime.c", "-O2", "-c")
	for _, level := range []string{"-O0", "-O2"} {
		all := placedBy(t, nil, buildNative(t, "solver.cc", level, "-g", cudart))
		checkSites(t, all, 7)
		checkWhole(t, all)
	}

	bare := buildNative(t, "solver.cc", "-O2", cudart)
	for _, p := range placedBy(t, nil, bare) {
		if p.site() != p.function()+" "+bare+":0" {
			t.Errorf("without lines, %v", p)
		}
	}

	// Only main keeps its name, and the functions around it must not borrow that.
	stripped := buildNative(t, "solver.cc", "-O2", "-s", "-Wl,--export-dynamic-symbol=main", cudart)
	all := placedBy(t, nil, stripped)
	checkWhole(t, all)
	for _, p := range all {
		var names []string
		for _, f := range p.stack.Frames {
			if f.File == stripped && !strings.HasPrefix(f.Function, "solver+0x") {
				names = append(names, f.Function)
			}
		}
		if p.function() == "work" && names != nil || p.function() != "work" && !slices.Equal(names, []string{"main"}) {
			t.Errorf("stripped, %v", p)
		}
	}
}

func TestLinesComeFromASeparateDebugFileOfTheSameBuild(t *testing.T) {
	places := buildNative(t, "places.c", "-g", "-Wl,--build-id")
	run(t, "objcopy", "--only-keep-debug", places, places+".debug")
	run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+places+".debug", places)
	run(t, "cp", places, places+"-again")
	checkSites(t, placedBy(t, nil, places, "loader_is_locked"), 1)

	run(t, "objcopy", "--only-keep-debug", buildNative(t, "places.c", "-g", "-O0", "-Wl,--build-id"), places+".debug")
	p := placedBy(t, nil, places+"-again", "loader_is_locked")[0]
	if p.stack == nil || p.site() != "" {
		t.Errorf("with another build's file, %v", p)
	}
}

func TestAReplacedLibraryGivesNoLine(t *testing.T) {
	places, second := buildNative(t, "places.c", "-g"), buildNative(t, "plugin.c", "-g", "-shared", "-fPIC", "-DSECOND")
	for _, how := range [][]string{{"cp"}, {"cp", "--remove-destination"}} {
		first := buildNative(t, "plugin.c", "-g", "-shared", "-fPIC")
		all := placedBy(t, func() { run(t, how[0], append(how[1:], second, first)...) }, places, "plugins", first)
		checkSites(t, all[:1], 1)
		if all[1].site() != "" {
			t.Errorf("after %v, %v", how, all[1])
		}
	}
}

// installedPlugin builds a library whose code is not the user's own.
func installedPlugin(t *testing.T) string {
	t.Helper()
	built := buildNative(t, "plugin.c", "-g", "-shared", "-fPIC")
	path := filepath.Join(filepath.Dir(built), "site-packages", "plugin.so")
	run(t, "install", "-D", built, path)
	return path
}

func TestGoStacksNameTheLineHoweverGoWasBuilt(t *testing.T) {
	plugin := installedPlugin(t)
	for _, flags := range [][]string{nil, {"-ldflags=-s -w"}, {"-trimpath"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			built := filepath.Join(t.TempDir(), "goprogram")
			output, err := exec.Command("go", slices.Concat([]string{"build", "-o", built}, flags, []string{programs + "native/goprogram"})...).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			all := placedBy(t, nil, built, plugin)
			checkWhole(t, all)
			checkSites(t, all[:len(all)-1], 6)
			for _, p := range all[:6] {
				if p.stack != nil && !p.stack.Frames[0].Own {
					t.Errorf("gpuspan's frames are left in: %v", p)
				}
			}
			last := all[6]
			if !last.passes("run") || !strings.HasPrefix(last.site(), "main.main ") || last.stack.Site().Line == 0 {
				t.Errorf("through cgo, %v", last)
			}
		})
	}
}

func TestGoStacksOfAProgramThatTracesItself(t *testing.T) {
	listener, err := cupti.Listen(cupti.WithoutGPU(), cupti.WithAllStacks())
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := listener.TraceSelf(); err != nil {
		t.Fatal(err)
	}
	var all []placed
	running, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		if err := listener.Do(running, func() {}); err != nil { // It returns once capture has begun.
			t.Error(err)
		}
		pc, file, line, _ := runtime.Caller(0)
		nvtx.Mark(fmt.Sprintf("%s %s:%d", runtime.FuncForPC(pc).Name(), file, line+1))
	}()
	listener.Run(running, collectPlaced(t, &all))
	checkSites(t, all, 1)
	checkWhole(t, all)
}
