package cupti_test

import (
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

var morePythons = flag.String("pythons", "", "more interpreters to test, separated by commas")

var pythonReleases = []string{"3.10", "3.11", "3.12", "3.13", "3.14"}

func pythonOf(t testing.TB, release string) string {
	t.Helper()
	return testkit.Tool(t, "pythons", "python-"+release+"/bin/python")
}

func onEachPython(t *testing.T, test func(t *testing.T, python string)) {
	for _, release := range pythonReleases {
		t.Run(release, func(t *testing.T) { test(t, pythonOf(t, release)) })
	}
	for python := range strings.FieldsFuncSeq(*morePythons, func(r rune) bool { return r == ',' }) {
		t.Run(python, func(t *testing.T) { test(t, python) })
	}
}

var buildRanges sync.Once

// rangesLibrary returns the path of the library through which Python makes its ranges.
func rangesLibrary(t testing.TB) string {
	t.Helper()
	path, headers := filepath.Join(work, "libranges.so"), testkit.Headers(t, "13.2")
	buildRanges.Do(func() {
		if err := os.Rename(testkit.Compile(t, "testdata/python_ranges.c", "-shared", "-fPIC", "-isystem", headers), path); err != nil {
			t.Fatal(err)
		}
	})
	return path
}

func stacksScript(t testing.TB) string {
	t.Helper()
	path, err := filepath.Abs("testdata/stacks.py")
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// A pythonRun is what a Python program's ranges and marks showed.
type pythonRun struct {
	testkit.Result
	stacks  map[string]map[*event.Stack]int // how often each message had each stack
	samples map[string][]event.Sample       // by the message of the sampled thread's latest range
	latest  map[uint32]string               // by thread
	notices []string
	lost    map[event.LossReason]uint64
}

// listenToPython runs a command under a listener that takes all stacks, unless an option says otherwise.
func listenToPython(t testing.TB, options []cupti.Option, argv ...string) pythonRun {
	t.Helper()
	env := append(os.Environ(), "RANGES="+rangesLibrary(t), "PYTHONUTF8=1", "PYTHONDONTWRITEBYTECODE=1")
	listener, cmd := listenerFor(t, append([]cupti.Option{cupti.WithAllStacks()}, options...), env, argv)
	defer listener.Close()
	r := pythonRun{stacks: map[string]map[*event.Stack]int{}, samples: map[string][]event.Sample{}, latest: map[uint32]string{}, lost: map[event.LossReason]uint64{}}
	ctx, stop := context.WithCancel(context.Background())
	var listening sync.WaitGroup
	defer listening.Wait()
	defer stop()
	listening.Go(func() { listener.Run(ctx, r.handle) })
	result := testkit.Run(t, cmd).Succeeded(t)
	stop()
	listening.Wait()
	r.Result = result
	return r
}

func (r *pythonRun) handle(e event.Event) {
	count := func(message string, stack *event.Stack) {
		if r.stacks[message] == nil {
			r.stacks[message] = map[*event.Stack]int{}
		}
		r.stacks[message][stack]++
	}
	// Only some events matter here.
	switch e := e.(type) {
	case *event.Push:
		count(e.Message, e.Stack)
		r.latest[e.Thread] = e.Message
	case *event.Sample:
		r.samples[r.latest[e.Thread]] = append(r.samples[r.latest[e.Thread]], *e)
	case *event.Mark:
		count(e.Message, e.Stack)
	case *event.Notice:
		r.notices = append(r.notices, e.Text)
	case *event.Loss:
		r.lost[e.Reason] += e.Count
	}
}

func runScenario(t *testing.T, python, scenario string) pythonRun {
	t.Helper()
	return listenToPython(t, nil, python, stacksScript(t), scenario)
}

func places(s *event.Stack) (texts []string) {
	if s == nil {
		return nil
	}
	for _, f := range s.Frames {
		texts = append(texts, fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Function))
	}
	return texts
}

// wantPythonsOwnView compares each stack with the one that Python put in the range's message.
// The messages must have exactly the given labels.
func (r pythonRun) wantPythonsOwnView(t *testing.T, labels string) {
	t.Helper()
	seen := map[string]bool{}
	for message, stacks := range r.stacks {
		label, _, isDescribed := strings.Cut(message, "|")
		if !isDescribed {
			continue
		}
		seen[label] = true
		for stack := range stacks {
			got := places(stack)
			if stack == nil || stack.Truncated || message != fmt.Sprintf("%s|%s|%d", label, got[0], crc32.ChecksumIEEE([]byte(strings.Join(got, " ")))) {
				t.Fatalf("%s has the stack\n%s", message, strings.Join(got, "\n"))
			}
		}
	}
	got, want := slices.Sorted(maps.Keys(seen)), slices.Sorted(strings.FieldsSeq(labels))
	if !slices.Equal(got, want) {
		t.Errorf("got ranges of %v, want %v\n%s", got, want, r.Stderr)
	}
}

// one returns the stack that all ranges with a message have.
func (r pythonRun) one(t *testing.T, message string) *event.Stack {
	t.Helper()
	stacks := slices.Collect(maps.Keys(r.stacks[message]))
	if len(stacks) != 1 || stacks[0] == nil {
		t.Fatalf("%s has the stacks %v", message, stacks)
	}
	return stacks[0]
}

// wantSite checks that a range's site is the line of stacks.py that says so.
func (r pythonRun) wantSite(t *testing.T, message string) {
	t.Helper()
	before, _, _ := strings.Cut(testkit.ReadFile(t, stacksScript(t)), fmt.Sprintf("# the site of %q", message))
	site := r.one(t, message).Site()
	if site == nil || site.File != stacksScript(t) || int(site.Line) != strings.Count(before, "\n")+1 {
		t.Errorf("the site of %s is %v", message, site)
	}
}

func isPython(s *event.Stack) bool {
	return s != nil && slices.ContainsFunc(s.Frames, func(f event.Frame) bool { return strings.HasSuffix(f.File, ".py") })
}

const everywhere = "constructor property index latin wide comprehension callback handler lines generator closed stream coroutine " +
	"thread foreign exec far renamed path tracer collector fork child parent atexit destructor finalizer"

func TestEveryRangeHasTheStackThatPythonSees(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "everywhere")
		r.wantPythonsOwnView(t, everywhere)
		for stack := range r.stacks["native"] {
			if isPython(stack) {
				t.Errorf("a thread that runs no Python has the stack %v", places(stack))
			}
		}
		if len(r.stacks["native"]) == 0 || len(r.notices) > 0 || len(r.lost) > 0 {
			t.Errorf("got %d native stacks, the notices %q and the losses %v", len(r.stacks["native"]), r.notices, r.lost)
		}
	})
}

func TestEachGreenletHasItsOwnStack(t *testing.T) {
	for _, release := range pythonReleases {
		runScenario(t, pythonOf(t, release), "greenlets").wantPythonsOwnView(t, "greenlet hub")
	}
}

func TestCodeThatTakesADeadOnesAddressHasItsOwnLines(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		runScenario(t, python, "churn").wantPythonsOwnView(t, "churn")
	})
}

func TestDeepPythonStackKeepsItsSite(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "deep")
		r.wantPythonsOwnView(t, "whole")
		for message, innermost := range map[string]string{"library": "descend", "own": "recurse"} {
			r.wantSite(t, message)
			stack := r.one(t, message)
			if !stack.Truncated || len(stack.Frames) < 256 || !strings.HasSuffix(stack.Frames[255].Function, innermost) {
				t.Errorf("%s has %d frames, and Truncated is %v", message, len(stack.Frames), stack.Truncated)
			}
		}
	})
}

func TestDaemonThreadsMakeRangesThroughoutShutdown(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "daemons")
		// Their frames are not read once shutdown has begun.
		for message, stacks := range r.stacks {
			maps.DeleteFunc(stacks, func(s *event.Stack, _ int) bool { return !isPython(s) })
			if len(stacks) == 0 {
				t.Errorf("%s never had a Python stack", message)
			}
		}
		r.wantPythonsOwnView(t, "main daemon")
	})
}

func TestSignalHandlerMayInterruptPythonAnywhere(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		whole, all := 0, 0
		for stack, n := range runScenario(t, python, "signals").stacks["signal"] {
			all += n
			if isPython(stack) && stack.Frames[len(stack.Frames)-1].Function == "<module>" {
				whole += n
			}
		}
		if whole <= all*9/10 {
			t.Errorf("%d of %d marks have a whole stack", whole, all)
		}
	})
}

func TestBadPointersInAFrameFaultNothing(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "damaged")
		r.wantPythonsOwnView(t, "repaired")
		if r.stacks["damaged"][nil] != 12 {
			t.Errorf("got %v", r.stacks["damaged"])
		}
	})
}

func TestPythonStackThatResemblesARecentOneIsNotTakenForIt(t *testing.T) {
	for _, release := range pythonReleases[slices.Index(pythonReleases, "3.12"):] {
		t.Run(release, func(t *testing.T) {
			r := runScenario(t, pythonOf(t, release), "familiar")
			r.wantPythonsOwnView(t, "versioned unversioned")
			if !isPython(r.one(t, "sound")) || r.stacks["changed"][nil] != 12 {
				t.Errorf("got %v and %v", r.stacks["sound"], r.stacks["changed"])
			}
		})
	}
}

func TestSubinterpretersNeverGetEachOthersLines(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "interpreters")
		r.wantPythonsOwnView(t, "main")
		for line := uint32(2); line < 8; line++ {
			f := r.one(t, fmt.Sprint("interpreter ", line)).Frames[0]
			// Before 3.12, the thread is still seen at the line that entered the other interpreter.
			if f.Function != "interpreters" && (f.File != "<string>" || f.Line != line) {
				t.Errorf("line %d is given as %v", line, f)
			}
		}
	})
}

func TestFullTableOfStacksIsCountedAndKeepsKnownStacks(t *testing.T) {
	r := runScenario(t, pythonOf(t, "3.12"), "endless")
	r.wantPythonsOwnView(t, "known")
	without := r.stacks["endless"][nil]
	if without == 0 || without > 100 || !maps.Equal(r.lost, map[event.LossReason]uint64{event.LostStacks: uint64(without)}) {
		t.Errorf("%d ranges have no stack, and the losses are %v", without, r.lost)
	}
}

func TestSiteIsTheUsersOwnPython(t *testing.T) {
	onEachPython(t, func(t *testing.T, python string) {
		r := runScenario(t, python, "owners")
		r.wantSite(t, "dataclass")
		executed, generated, relative := r.one(t, "exec").Site(), r.one(t, "generated").Site(), r.one(t, "relative").Site()
		if executed.File != "<string>" || generated.Function != "run" || relative.File != stacksScript(t) {
			t.Errorf("got %v, %v and %v", executed, generated, relative)
		}
		const command = "import ctypes, os, contextlib\nwith contextlib.ExitStack() as s:\n s.callback(ctypes.CDLL(os.environ['RANGES']).range, b'command')"
		stack := listenToPython(t, nil, python, "-c", command).one(t, "command")
		if stack.Frames[0].Own || *stack.Site() != (event.Frame{Function: "<module>", File: "<string>", Line: 2, Own: true}) {
			t.Errorf("python -c has the frames %v", stack.Frames)
		}
	})
}

// With RTLD_LOCAL no extension module can be loaded, so these programs do without ctypes.
func TestEmbeddedPythonIsReadEachTimeThatItStarts(t *testing.T) {
	embedding := testkit.Compile(t, "testdata/embedding.c", "-std=gnu11")
	for _, release := range pythonReleases {
		home := filepath.Join(pythonOf(t, release), "../..")
		argv := []string{"env", "PYTHONHOME=" + home, embedding, home + "/lib/libpython" + release + ".so"}
		const starts = 4
		for line := 1; line <= starts; line++ {
			argv = append(argv, fmt.Sprintf("%smake_range(b'%d')%s", strings.Repeat("\n", line-1), line, strings.Repeat("\n", starts-line)))
		}
		r := listenToPython(t, nil, argv...)
		for line := 1; line <= starts; line++ {
			got := places(r.one(t, fmt.Sprint(line)))
			if !slices.Equal(got, []string{fmt.Sprintf("<string>:%d <module>", line)}) {
				t.Errorf("%s: line %d has the stack %v", release, line, got)
			}
		}
		for stack := range r.stacks["outside"] {
			if strings.Contains(fmt.Sprint(places(stack)), "<module>") {
				t.Errorf("%s: outside Python, the stack is %v", release, places(stack))
			}
		}
	}
}

func TestUnknownPythonGetsNoStacksAndOneNotice(t *testing.T) {
	const program = "import ctypes, os\nfor _ in range(3): ctypes.CDLL(os.environ['RANGES']).range(b'range')"
	for release, says := range map[string]string{"3.9": "runs a Python before 3.10;", "3.14t": "runs free-threaded Python 3.14;"} {
		r := listenToPython(t, nil, pythonOf(t, release), "-c", program)
		if r.stacks["range"][nil] != 3 || len(r.notices) != 1 || !strings.Contains(r.notices[0], says) {
			t.Errorf("%s: got %v and %q", release, r.stacks, r.notices)
		}
		r = listenToPython(t, []cupti.Option{cupti.WithoutStacks()}, pythonOf(t, release), "-c", program)
		if len(r.notices) > 0 {
			t.Errorf("%s: without stacks, got %q", release, r.notices)
		}
	}
}

// printedTime returns the number that a timed scenario prints.
func (r pythonRun) printedTime(b *testing.B) float64 {
	ns, err := strconv.ParseFloat(strings.TrimSpace(r.Stdout), 64)
	if err != nil {
		b.Fatal(err)
	}
	return ns
}

// BenchmarkPythonStack gives what a stack of 30 frames that was seen before adds to a mark. In the cold case,
// other work comes between the marks and empties the processor's nearer caches, as it does between launches.
func BenchmarkPythonStack(b *testing.B) {
	for _, c := range []struct{ name, scenario string }{{"warm", "timed"}, {"cold", "timed_cold"}} {
		for _, release := range pythonReleases {
			b.Run(c.name+"/"+release, func(b *testing.B) {
				argv := []string{pythonOf(b, release), stacksScript(b), c.scenario}
				var sum float64
				for b.Loop() {
					sum += listenToPython(b, nil, argv...).printedTime(b)
					sum -= listenToPython(b, []cupti.Option{cupti.WithoutStacks()}, argv...).printedTime(b)
				}
				b.ReportMetric(sum/float64(b.N), "ns/op")
			})
		}
	}
}
