package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// traceCalls runs a function of testdata/calls.py, and returns its recording. lineOf gives the comment on a stack's site.
func traceCalls(t *testing.T, function string, flags ...string) (path string, lineOf func(*event.Stack) string) {
	t.Helper()
	const program = "testdata/calls.py"
	source, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(string(source), "\n")
	library, path := faultyCUPTI(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "run")
	python := testkit.Tool(t, "python", "python/bin/python3")
	testkit.Trace(t, gpuspan, []string{"FAULT="}, append(flags, "-o", path, "--cupti", library, python, program, library, function)...).Succeeded(t)
	return path, func(s *event.Stack) string {
		site := s.Site()
		if site == nil || !strings.HasSuffix(site.File, program) {
			return ""
		}
		_, comment, _ := strings.Cut(lines[site.Line-1], "# ")
		return comment
	}
}

// countStacks counts the calls of calls.py that have a stack, by their line. Those picked by chance are counted apart.
func countStacks(t *testing.T, flags ...string) (chosen, byChance map[string]int) {
	t.Helper()
	path, lineOf := traceCalls(t, "calls", flags...)
	chosen, byChance = map[string]int{}, map[string]int{}
	eachEvent(t, path, func(ev event.Event) {
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Call:
			if e.ByChance {
				byChance[lineOf(e.Stack)]++
			} else if e.Stack != nil {
				chosen[lineOf(e.Stack)]++
			}
		case *event.Failure:
			if e.Stack != nil {
				chosen[lineOf(e.Stack)+" failed"]++
			}
		}
	})
	return chosen, byChance
}

func TestByDefaultRareCallsAndAFairShareOfLaunchesHaveStacks(t *testing.T) {
	t.Parallel()
	chosen, byChance := countStacks(t)
	for line, want := range map[string]int{"first": 100, "wait": 100, "graph": 1, "failure": 1, "failure failed": 1} {
		if chosen[line] != want {
			t.Errorf("the line %q has %d stacks, want %d", line, chosen[line], want)
		}
	}
	// A kernel is also new again after a tenth of a second, and after the thread was held up.
	if n := chosen["often"] + chosen["seldom"]; n > 100 {
		t.Errorf("%d launches were taken for their kernel's first", n)
	}
	// One in 16 of 3,000 and of 1,000 launches. The bounds are more than five standard deviations away.
	if often, seldom := byChance["often"], byChance["seldom"]; often < 130 || often > 250 || seldom < 28 || seldom > 100 || len(byChance) != 2 {
		t.Errorf("these launches were picked by chance: %v", byChance)
	}
}

func TestAllStacksOrNone(t *testing.T) {
	t.Parallel()
	chosen, byChance := countStacks(t, "--stacks=ALL")
	if chosen["first"] != 100 || chosen["often"] != 3000 || chosen["seldom"] != 1000 || len(byChance) > 0 {
		t.Errorf("with all stacks: %v, and by chance %v", chosen, byChance)
	}
	chosen, byChance = countStacks(t, "--stacks=off")
	if len(chosen)+len(byChance) > 0 {
		t.Errorf("with no stacks: %v, and by chance %v", chosen, byChance)
	}
}

func TestSamplesSayWhereAPythonThreadIsAndWhy(t *testing.T) {
	t.Parallel()
	path, lineOf := traceCalls(t, "away")
	samples := map[string][]event.Sample{}
	eachEvent(t, path, func(ev event.Event) {
		s, ok := ev.(*event.Sample)
		if ok && s.Age == 0 {
			samples[lineOf(s.Stack)] = append(samples[lineOf(s.Stack)], *s)
		}
	})
	for line, state := range map[string]event.ThreadState{
		"sleeps": event.Sleeping, "runs": event.Running, "collects": event.CollectingGarbage, "contends": event.WaitingForGIL,
	} {
		if !mostlyIn(samples[line], state) {
			t.Errorf("on the line %q the thread should be %v: %v", line, state, samples[line])
		}
	}
}

// Reports divide the launches without a stack as the picks are divided, so a line that has such launches needs picks.
func TestLaunchesThatAreRefusedANativeStackArePickedByChanceToo(t *testing.T) {
	t.Parallel()
	const firstLine = 12
	library, path := faultyCUPTI(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "run")
	program := testkit.Compile(t, "testdata/native/launches.c", "-g", "-O0", "-ldl")
	// No stack is taken while a quarter of the buffer is in use, and the agent may be slow.
	testkit.Trace(t, gpuspan, []string{"FAULT="}, "-o", path, "--buffer-mib=256", "--cupti", library, program, library).Succeeded(t)
	picks := map[uint32]int{}
	eachEvent(t, path, func(ev event.Event) {
		call, ok := ev.(*event.Call)
		if ok && call.ByChance && call.Stack.Site() != nil {
			picks[call.Stack.Site().Line]++
		}
	})
	if picks[firstLine] == 0 || picks[firstLine+1] == 0 {
		t.Errorf("the picks by line are %v", picks)
	}
}
