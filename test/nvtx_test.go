package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func scenario(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	return trace(t, append([]string{"--", program(t, "nvtx.c")}, args...)...).Succeeded(t)
}

const formsForest = "push A(push W é世😀(push Ex[mark A mark W mark Ex])) start A(start W(start Ex)) on the other thread alone"

func TestEveryFormOfRangeAndMark(t *testing.T) {
	r := scenario(t, "forms")
	r.Spans.WantForest(t, formsForest)
	r.Says(t, "7 ranges, 4 marks, no GPU work", "Nothing was lost", "Sent 9 spans")
	process := r.Spans.One(t, "nvtx")
	process.Want(t, map[string]any{"gpuspan.kind": "process", "process.exit.code": 0, "gpuspan.ranges": 7, "gpuspan.marks": 4, "gpuspan.lost": 0})
	r.Spans.One(t, "alone").Want(t, map[string]any{"gpuspan.kind": "mark"})
	r.Spans.One(t, "on the other thread").Want(t, map[string]any{"thread.name": "ender é"})
	first := r.Spans.One(t, "push A")
	first.Want(t, map[string]any{"gpuspan.kind": "range", "thread.id": process.Int("process.pid"), "thread.name": "nvtx", "nvtx.domain": nil})
	if len(first.Links) != 1 || first.Links[0] != process.Ref() || first.Resource["process.pid"] != process.Int("process.pid") {
		t.Errorf("the range has links %v and resource %v", first.Links, first.Resource)
	}
}

func TestDomainsCategoriesColoursAndPayloads(t *testing.T) {
	spans := scenario(t, "attributes").Spans
	spans.WantForest(t, "read[ullValue llValue dValue uiValue iValue fValue] category crossing ended with its domain(still inside) outside")
	read := spans.One(t, "read")
	read.Want(t, map[string]any{"nvtx.domain": "io", "nvtx.category": "disk", "nvtx.color": "#76B900", "thread.name": "main thread", "nvtx.payload": nil})
	for i, want := range []any{"18446744073709551615", -5, 2.5, 4000000000, -7, 0.1} {
		read.Events[i].Want(t, map[string]any{"nvtx.payload": want, "nvtx.domain": "io"})
	}
	spans.One(t, "category").Want(t, map[string]any{"nvtx.category": "default one", "nvtx.color": nil})
	spans.One(t, "crossing").Want(t, map[string]any{"nvtx.category": 9})
}

func TestPayloadExtensionClosesRanges(t *testing.T) {
	spans := scenario(t, "payload_extension").Spans
	spans.WantForest(t, "init init init (unnamed)[(unnamed)]((unnamed))")
	spans.Named("init")[0].Want(t, map[string]any{"nvtx.payload": nil})
}

func TestMessagesAreWholeUpToTheLimitAndCutAtACharacter(t *testing.T) {
	var lengths []int
	for n := range 70 {
		lengths = append(lengths, n+1)
	}
	for _, edge := range []int{128, 256, 1024, 4092, 4096, 8192, 16384, 65536, 1 << 20} {
		lengths = append(lengths, edge-2, edge-1, edge, edge+1)
	}
	for _, tail := range []string{"", "😀"} {
		args := []string{"lengths", tail}
		for _, n := range lengths {
			args = append(args, strconv.Itoa(n))
		}
		ranges := scenario(t, args...).Spans.OfKind("range")
		if len(ranges) != 3*len(lengths) {
			t.Fatalf("got %d ranges, want %d", len(ranges), 3*len(lengths))
		}
		for i, r := range ranges {
			n := lengths[i/3]
			want, truncated := strings.Repeat("x", n)+tail, any(nil)
			if len(want) > 4096 {
				want, truncated = strings.Repeat("x", min(n, 4096)), true
			}
			r.Want(t, map[string]any{"gpuspan.truncated": truncated})
			if r.Name != want {
				t.Errorf("form %d of %d x and %q has %d bytes, want %d", i%3, n, tail, len(r.Name), len(want))
			}
		}
	}
}

func TestOddTextIsRepairedAndStaysText(t *testing.T) {
	r := scenario(t, "odd_text")
	r.Spans.WantForest(t, "all[(unnamed) (unnamed) (unnamed) (unnamed) bad \uFFFD byte cut \uFFFD a\uFFFD\uFFFD\uFFFD (unnamed) (unnamed)] \x1b[2J\nclear")
	r.Says(t, `\x1b[2J\nclear`)
	r.Lacks(t, "\x1b")
}

func TestThousandsOfSuccessiveThreadsLoseNothing(t *testing.T) {
	// There are 64 chunks, and all the records fit even if the agent never gets to run.
	r := trace(t, "--buffer-mib=1", program(t, "nvtx.c"), "many_threads").Succeeded(t)
	threads := map[int]bool{}
	for _, s := range r.Spans.Named("work") {
		threads[s.Int("thread.id")] = true
	}
	if len(threads) != 3000 {
		t.Errorf("got %d thread ids, want 3000", len(threads))
	}
	r.Spans.WantForest(t, strings.TrimSpace(strings.Repeat("left open!(work) ", 3000)))
}

func TestForkedChildrenAreProcessesOfTheirOwn(t *testing.T) {
	r := scenario(t, "forks")
	pids := map[any]bool{r.Spans.One(t, "parent").Resource["process.pid"]: true}
	for _, s := range r.Spans.Named("child") {
		s.Want(t, map[string]any{"nvtx.domain": "inherited", "nvtx.category": "three", "thread.id": s.Resource["process.pid"], "gpuspan.unfinished": nil})
		pids[s.Resource["process.pid"]] = true
	}
	processes := len(r.Spans.OfKind("process"))
	if len(pids) != 201 || processes != 201 {
		t.Errorf("got %d pids and %d process spans, want 201", len(pids), processes)
	}
}

func TestDescendantsAndExecAreTraced(t *testing.T) {
	scenario(t, "exec_self").Spans.WantForest(t, "before exec! simple")
	r := trace(t, "sh", "-c", `"$0" simple; sh -c '"$0" simple' "$0"; true`, program(t, "nvtx.c")).Succeeded(t)
	r.Spans.WantForest(t, "simple simple")
	for _, p := range r.Spans.Named("nvtx") {
		if len(p.Links) != 1 || p.Links[0] != r.Spans.One(t, "sh").Ref() {
			t.Errorf("a descendant links to %v", p.Links)
		}
	}
}

func TestRangesOutliveSIGKILL(t *testing.T) {
	spans := trace(t, program(t, "nvtx.c"), "killed").Spans
	spans.WantForest(t, "open!(closed)")
	process := spans.One(t, "nvtx")
	process.Want(t, map[string]any{"process.exit.code": 137, "error.type": "SIGKILL"})
	if process.Error != "killed by SIGKILL" {
		t.Errorf("the status is %q", process.Error)
	}
}

func TestEveryCopyOfNVTXSharesOneStack(t *testing.T) {
	late := testkit.Compile(t, "testdata/library.c", "-shared", "-fPIC", "-isystem", testkit.Headers(t, "12.9"))
	old := testkit.Tool(t, "headers", "nvtx-12.4/lib/libnvToolsExt.so.1")
	scenario(t, "libraries", late, old).Spans.WantForest(t, "program(library(libnvToolsExt.so.1))")
}

func TestSpansLeaveWhileTheProgramRuns(t *testing.T) {
	c := testkit.NewCollector(t)
	r := start(t, "--endpoint", c.GRPC, "--max-trace-duration=200ms", program(t, "nvtx.c"), "live")
	r.Expect("ready")
	testkit.Eventually(t, "the steps", func() bool { return len(c.Spans()) == 4 })
	c.Spans().WantForest(t, "step(forward) step(forward)")
	r.Finish().Succeeded(t)
	spans := c.Spans()
	spans.Check(t)
	links := spans.Named("step")[1].Links
	if len(links) != 2 || links[1] != spans.One(t, "main").Ref() {
		t.Errorf("a step links to %v", links)
	}
}

func TestFullBufferIsCountedAndLeavesNoWrongParent(t *testing.T) {
	c := testkit.NewCollector(t)
	r := start(t, "--endpoint", c.GRPC, "--buffer-mib=1", "--max-trace-duration=1ms", program(t, "nvtx.c"), "flood")
	r.Expect("ready")
	agent := r.Child("gpuspan-agent")
	kill(t, agent, syscall.SIGSTOP)
	awaitState(t, agent, "T")
	fmt.Fprintln(r.Input)
	r.Expect("ready")
	kill(t, agent, syscall.SIGCONT)
	testkit.Eventually(t, "the backlog", func() bool { return len(c.Spans()) > 10000 })
	result := r.Finish().Succeeded(t)
	result.Says(t, "100,006 ranges", "did not fit the buffer", "--buffer-mib")
	result.Lacks(t, "do not add up")

	spans := c.Spans()
	spans.Check(t)
	got, lost := len(spans.OfKind("range")), spans.One(t, "nvtx").Int("gpuspan.lost.buffer_full")
	if lost == 0 || got+lost != 100006 {
		t.Errorf("%d ranges were exported and %d lost, of 100006", got, lost)
	}
	outer := spans.One(t, "outer")
	outer.Want(t, map[string]any{"gpuspan.unfinished": nil, "gpuspan.incomplete": true})
	for _, name := range []string{"pop lost", "end lost"} {
		spans.One(t, name).Want(t, map[string]any{"gpuspan.unfinished": true})
	}
	for _, name := range []string{"after", "last"} {
		links := spans.One(t, name).Links
		if links[len(links)-1] != outer.Ref() {
			t.Errorf("%s is not directly in outer", name)
		}
	}
}

func TestTimesAreThoseOfTheCalendar(t *testing.T) {
	r := scenario(t, "timed")
	var before, after int64
	if _, err := fmt.Sscan(r.Stdout, &before, &after); err != nil {
		t.Fatal(err)
	}
	const tolerance = int64(100 * time.Microsecond)
	s := r.Spans.One(t, "timed")
	if s.Start < before-tolerance || s.End > after+tolerance {
		t.Errorf("the range is from %d to %d, but happened between %d and %d", s.Start, s.End, before, after)
	}
}

func TestMarksBeyondOneMessageAllArrive(t *testing.T) {
	r := scenario(t, "many_marks").Spans.One(t, "marked")
	if len(r.Events) == 0 || len(r.Events)+len(r.Children.OfKind("mark")) != 2000 {
		t.Errorf("got %d events and %d children, want 2000 in all", len(r.Events), len(r.Children))
	}
}

func TestFullNameTablesAreReported(t *testing.T) {
	r := scenario(t, "many_names")
	r.Says(t, "did not fit the table of names", "more than 255 NVTX domains")
	spans := r.Spans.ByMessage()
	spans.One(t, "domain 254").Want(t, map[string]any{"nvtx.domain": "domain 254"})
	spans.One(t, "domain 255").Want(t, map[string]any{"nvtx.domain": nil})
}

func TestProcessesThatCannotBeTracedRunAndAreNamed(t *testing.T) {
	nvtx := program(t, "nvtx.c")
	trace(t, "sh", "-c", `ulimit -v 200000; exec "$0" simple`, nvtx).Succeeded(t).Says(t, "is not traced", "ulimit -v")

	unreachable := `export GPUSPAN_CORE_SOCKET=$GPUSPAN_CORE_SOCKET-gone; "$0" simple; "$0" simple 2>"$1"`
	file := filepath.Join(t.TempDir(), "data")
	trace(t, "sh", "-c", unreachable, nvtx, file).Succeeded(t).Says(t, "cannot reach the agent")
	if content, err := os.ReadFile(file); err != nil || len(content) > 0 {
		t.Errorf("the program's own file got %q, %v", content, err)
	}
}

func TestAnotherToolIsNotDisplacedSilently(t *testing.T) {
	r := testkit.Trace(t, gpuspan, []string{"NVTX_INJECTION64_PATH=/opt/other.so"}, program(t, "nvtx.c"), "simple")
	r.Says(t, "NVTX_INJECTION64_PATH was set to /opt/other.so")
	r.Spans.WantForest(t, "simple")
	trace(t, gpuspan, "run", "--endpoint=none", "true").Says(t, "already under gpuspan")
}

func TestRangePoppedInAKeyDestructorHoldsItsChildAndItsThreadsName(t *testing.T) {
	spans := trace(t, program(t, "anywhere.c"), "destructors", "0").Succeeded(t).Spans
	spans.WantForest(t, "lifetime(drain) last round atexit")
	spans.One(t, "drain").Want(t, map[string]any{"thread.name": "pool"})
}

func TestRangeOfADestroyedDomainAdoptsNothing(t *testing.T) {
	scenario(t, "recreated_domain").Spans.WantForest(t, "left open! new")
}

func TestOlderAndNewerNVTXKeepTheCallsThatTheyShareWithOurs(t *testing.T) {
	trace(t, program(t, "other_versions.c")).Succeeded(t).Spans.WantForest(t, "older(newer)")
}
