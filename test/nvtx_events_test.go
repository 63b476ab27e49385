package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

// These tests look at the events of package cupti, before anything is made of them.

type captured struct {
	events []event.Event
	stdout string
}

// listenTo runs a command under a listener, and copies its events.
func listenTo(t *testing.T, prepare func(*cupti.Listener), argv ...string) (c captured) {
	t.Helper()
	listener, err := cupti.Listen(cupti.WithoutGPU(), cupti.WithBufferSize(4<<20))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cmd := testkit.Command(t, argv[0], argv[1:]...)
	if cmd.Env, err = listener.Environ(os.Environ()); err != nil {
		t.Fatal(err)
	}
	if prepare != nil {
		prepare(listener)
	}
	// The listener starts afterwards, so the buffer must hold everything.
	c.stdout = testkit.Run(t, cmd).Succeeded(t).Stdout
	ended, end := context.WithCancel(context.Background())
	end()
	listener.Run(ended, func(e event.Event) {
		kept := reflect.New(reflect.TypeOf(e).Elem())
		kept.Elem().Set(reflect.ValueOf(e).Elem())
		c.events = append(c.events, kept.Interface().(event.Event))
	})
	return c
}

func eventsOf[E event.Event](c captured) (found []E) {
	for _, e := range c.events {
		if typed, ok := e.(E); ok {
			found = append(found, typed)
		}
	}
	return found
}

// story tells the events that shape threads and ranges, in order.
func (c captured) story() string {
	var words []string
	for _, e := range c.events {
		switch e := e.(type) {
		case *event.Push:
			words = append(words, fmt.Sprintf("%s@%d(", e.Message, e.Depth))
		case *event.Pop:
			words = append(words, ")")
		case *event.ThreadStart:
			words = append(words, "<")
		case *event.ThreadEnd:
			words = append(words, ">")
		case *event.DomainEnd:
			words = append(words, "destroyed")
		case *event.Loss:
			words = append(words, "lost")
		}
	}
	return strings.Join(words, " ")
}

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
		if diff := cmp.Diff([]int{33, 33, 33 * 500}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRangesAreKeptWhenNoPthreadKeyIsLeft(t *testing.T) {
	c := listenTo(t, nil, program(t, "anywhere.c"), "allocator", "2000")
	if pops := len(eventsOf[*event.Pop](c)); pops != 33 {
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
	if got, want := c.story(), "< parent@0( ) lost < child@1( )"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecreatedDomainStartsEmpty(t *testing.T) {
	c := listenTo(t, nil, program(t, "nvtx.c"), "recreated_domain")
	if got, want := c.story(), "< left open@0( destroyed new@0( )"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDestroyedDomainsMakeRoomForOthers(t *testing.T) {
	pushes := eventsOf[*event.Push](listenTo(t, nil, program(t, "nvtx.c"), "passing_domains"))
	if len(pushes) != 1001 {
		t.Fatalf("got %d ranges", len(pushes))
	}
	for _, p := range pushes {
		if p.Domain != p.Message || p.Depth != 0 {
			t.Fatalf("%s is in the domain %q at depth %d", p.Message, p.Domain, p.Depth)
		}
	}
}

func TestThreadsAreNamedByTheirPthread(t *testing.T) {
	c := listenTo(t, nil, program(t, "nvtx.c"), "pthread_names")
	var got strings.Builder
	for _, name := range eventsOf[*event.Name](c) {
		fmt.Fprintln(&got, name.ID, name.Text)
	}
	if got.String() != c.stdout {
		t.Errorf("got\n%swant\n%s", &got, c.stdout)
	}
}

func TestDeferredEventsKeepTheirOwnTimesAndTheRestIsCounted(t *testing.T) {
	c := listenTo(t, nil, program(t, "deferred.c"))
	events, wanted := eventsOf[*event.Deferred](c), strings.Split(strings.TrimSpace(c.stdout), "\n")
	if len(events) != len(wanted) {
		t.Fatalf("got %d events, want %d", len(events), len(wanted))
	}
	for i, e := range events {
		var message string
		var start, end int64
		if _, err := fmt.Sscan(wanted[i], &message, &start, &end); err != nil {
			t.Fatal(err)
		}
		// The program reads its timer only once, and may be interrupted then.
		tolerance := map[string]time.Duration{"unspecified": 0, "tool": 0, "mark": 0, "timer": 10 * time.Millisecond}
		allowed, listed := tolerance[message]
		if !listed {
			allowed = 100 * time.Microsecond
		}
		if e.Message != message || time.Duration(e.Start-start).Abs() > allowed || time.Duration(e.End-end).Abs() > allowed ||
			e.Mark != (message == "mark") || e.Domain != "late" || e.Fields != `{"number":7}` || e.Truncated {
			t.Fatalf("got %+v, want %s", *e, wanted[i])
		}
	}
	lost := map[event.LossReason]uint64{}
	for _, loss := range eventsOf[*event.Loss](c) {
		lost[loss.Reason] += loss.Count
	}
	if diff := cmp.Diff(map[event.LossReason]uint64{event.LostUnsupported: 15}, lost); diff != "" {
		t.Error(diff)
	}
}

const secondToolsCalls = `Refuse
Initialize 3
Create early
Category early 1 disk
PushA narrow
PushW wide
MarkA mark
Pop
Pop
Register early old
Push early #old
Pop early
Push early #old
Pop early
StartA started
End started
Create late
Register late old
Start late #old
End late old
Category late 2 net
Thread 7 seven
Device 1 second
Stream 0x1234500000 copies
Resource late old
Release old
Mark late full
Push late full
Pop late
Start late full
End late full
PushEx default from Go payload 2:42
Pop
Push late left open
Destroy late
Create late
`

func TestSecondToolSeesEveryCallFromItsStart(t *testing.T) {
	sources, _ := filepath.Glob("../internal/capture/core/*.c")
	flags := append([]string{"-O0", "-shared", "-fPIC", "-fvisibility=hidden", "-isystem", testkit.Headers(t, "13.2")}, sources...)
	argv := []string{"env", "NVTX_INJECTION64_PATH=" + testkit.Compile(t, "testdata/second_tool.c", flags...), program(t, "two_tools.c")}
	for _, paused := range []bool{false, true} {
		c := listenTo(t, func(l *cupti.Listener) { l.SetPaused(paused) }, argv...)
		if diff := cmp.Diff(secondToolsCalls, c.stdout); diff != "" {
			t.Errorf("paused %v:\n%s", paused, diff)
		}
		want := "< unseen@0( unseen@0( narrow@1( wide@2( ) ) ) ) old@0( ) old@0( ) < > full@0( ) from Go@0( ) left open@0( destroyed"
		if paused {
			want = "< destroyed"
		}
		if got := strings.Replace(c.story(), "destroyed ", "", 1); got != want {
			t.Errorf("paused %v: gpuspan saw %q, want %q", paused, got, want)
		}
	}
}

func TestPayloadsAreShownWholeOrFlagged(t *testing.T) {
	type shown struct {
		Fields    string
		Truncated bool
	}
	c := listenTo(t, nil, program(t, "payloads.c"))
	got := map[string]shown{}
	for _, p := range eventsOf[*event.Push](c) {
		got[p.Message] = shown{p.Fields, p.Truncated}
		if p.Message == "by pointer" && (p.Category != 3 || !p.HasColor || p.Color != 255) {
			t.Errorf("got %+v", p.Annotation)
		}
	}
	for message, want := range map[string]shown{
		"list":         {`{"size":3,"data":[1,2,3]}`, false},
		"strings":      {`{"size":2,"data":["ab","c"]}`, false},
		"records":      {`{"size":2,"data":[{"a":1,"v":[2,3]},{"a":4,"v":[5,6]}]}`, false},
		"long list":    {`{"size":1000,"data":[` + strings.Repeat("0,", 253) + `0]}`, true},
		"2 by 3":       {`{"dims":[2,3],"a":[1,2,3,4,5,6],"after":99}`, false},
		"length apart": {`{"":2,"a":[8,9]}`, false},
		"string array": {`{"names":["ab","cd"],"after":7}`, false},
		"same names":   {`{"v":1,"v.2":2,"v.2.2":3,"":4,"2":5}`, false},
		"raw":          {`{"":[1,2]}`, false},
		"by pointer":   {`{"category":3,"color":255}`, false},
		"unsized":      {"", false},
		"hidden":       {`{"after":2}`, false},
		"pointer":      {`{"after":2}`, true},
		"union":        {`{"after":2}`, true},
		"newer type":   {`{"before":1}`, true},
		"too short":    {`{"count":200}`, true},
		"wild":         {"", true},
		"other domain": {"", true},
		"no size":      {`{"first":1,"third":3}`, false},
	} {
		found, ok := got[message]
		if !ok || found != want {
			t.Errorf("%s: got %+v (found: %v), want %+v", message, found, ok, want)
		}
	}
	var renamed []string
	for _, e := range c.events {
		if pop, ok := e.(*event.Pop); ok && pop.Message != "" {
			renamed = append(renamed, fmt.Sprint("pop ", pop.Message, " ", pop.Truncated))
		}
		if end, ok := e.(*event.RangeEnd); ok && end.Message != "" {
			renamed = append(renamed, fmt.Sprint("end ", end.Message, " ", end.Truncated))
		}
	}
	if diff := cmp.Diff([]string{"pop renamed false", "end renamed true"}, renamed); diff != "" {
		t.Error(diff)
	}
}
