package cupti_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// withFewAndManyKeys runs a scenario of anywhere.c both with and without room for the core's key destructor.
func withFewAndManyKeys(t *testing.T, scenario string, check func(t *testing.T, c captured)) {
	for _, keys := range []string{"0", "40"} {
		t.Run(keys+" keys taken", func(t *testing.T) {
			check(t, listenTo(t, nil, program(t, "anywhere.c"), scenario, keys))
		})
	}
}

func TestNoHookUsesTheProgramsHeap(t *testing.T) {
	withFewAndManyKeys(t, "allocator", func(t *testing.T, c captured) {
		got := []int{len(eventsOf[*event.Pop](c)), len(eventsOf[*event.Deferred](c)), len(eventsOf[*event.RangeEnd](c))}
		diff := cmp.Diff([]int{33, 33, 33 * 500}, got)
		if diff != "" {
			t.Error(diff)
		}
	})
}

func TestRangesAreKeptWhenNoPthreadKeyIsLeft(t *testing.T) {
	c := listenTo(t, nil, program(t, "anywhere.c"), "allocator", "2000")
	pops := len(eventsOf[*event.Pop](c))
	if pops != 33 {
		t.Errorf("got %d ranges, want 33", pops)
	}
}

func TestRangesInDestructorsBelongToTheirThread(t *testing.T) {
	withFewAndManyKeys(t, "destructors", func(t *testing.T, c captured) {
		story := c.story()
		for _, want := range []string{"< lifetime@0( drain@1( ) ) >", "< last round@0( )", "< atexit@0( )"} {
			if !strings.Contains(story, want) {
				t.Errorf("%q lacks %q", story, want)
			}
		}
	})
}

func TestRangesAfterAllDestructorsAreKeptAndLeakNothing(t *testing.T) {
	withFewAndManyKeys(t, "dying_threads", func(t *testing.T, c captured) {
		story := c.story()
		if strings.Count(story, "left open@0(") != 300 || strings.Count(story, "free@1( )") != 300 || strings.Contains(story, "lost") {
			t.Errorf("got %.500s", story)
		}
	})
}

func TestExitedThreadsGiveBackTheirMemory(t *testing.T) {
	// There are more threads than chunks.
	withFewAndManyKeys(t, "distinct_threads", func(t *testing.T, c captured) {
		story := c.story()
		if strings.Count(story, "< left open@0(") != 300 || strings.Count(story, ">") < 250 || strings.Contains(story, "lost") {
			t.Errorf("%d threads ended in %.500s", strings.Count(story, ">"), story)
		}
	})
}

func TestForkHandlerDoesNotWriteIntoTheParentsRecords(t *testing.T) {
	c := listenTo(t, nil, program(t, "anywhere.c"), "fork_handler", "0")
	got, want := c.story(), "< parent@0( ) lost < child@1( )"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
