package cupti_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestRecreatedDomainStartsEmpty(t *testing.T) {
	c := listenTo(t, nil, program(t, "nvtx.c"), "recreated_domain")
	got, want := c.story(), "< left open@0( destroyed new@0( )"
	if got != want {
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
	diff := cmp.Diff(map[event.LossReason]uint64{event.LostUnsupported: 15}, lost)
	if diff != "" {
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
	argv := []string{"env", "NVTX_INJECTION64_PATH=" + testkit.Compile(t, programs+"second_tool.c", flags...), program(t, "two_tools.c")}
	for _, paused := range []bool{false, true} {
		c := listenTo(t, func(l *cupti.Listener) { l.SetPaused(paused) }, argv...)
		diff := cmp.Diff(secondToolsCalls, c.stdout)
		if diff != "" {
			t.Errorf("paused %v:\n%s", paused, diff)
		}
		want := "< unseen@0( unseen@0( narrow@1( wide@2( ) ) ) ) old@0( ) old@0( ) < > full@0( ) from Go@0( ) left open@0( destroyed"
		if paused {
			want = "< destroyed"
		}
		got := strings.Replace(c.story(), "destroyed ", "", 1)
		if got != want {
			t.Errorf("paused %v: gpuspan saw %q, want %q", paused, got, want)
		}
	}
}
