package correlate

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestBackwardStaysInItsStep(t *testing.T) {
	checkRules(t, []rule{
		{"beside a range that launches nothing", "@2 +prefetch @1 +step f @h b & @1 - @2 - ==", "prefetch step(f b? memset?)"},
		{"or only transfers", "+step f @2 +prefetch & @h & b @2 - @1 - ==", "prefetch(memset) step(f memset? b?)"},
		{"or launches on another stream", "@2 +prefetch %2 p @1 +step %1 f @h b & @1 - @2 - ==", "prefetch(p) step(f b? memset?)"},
		{"or is in a call, and so is not waiting", "@2 +prefetch p .( @1 +step f @h b @1 - @2 .) - ==", "prefetch(p .) step(f b?)"},
		{"with its operators", "@2 +prefetch %2 p @1 +step %1 f @h +op b - +op c - @1 - @2 - ==", "prefetch(p) step(f op?(b) op?(c))"},
		{"in a range of its own", "@2 +prefetch @1 +forward f - +backward @h b @1 - @2 - ==", "prefetch forward(f) backward(b?)"},
		{"also on a stream that only the helper uses", "@2 +prefetch @1 +step f @h b %9 reduce @1 - @2 - ==", "prefetch step(f b? reduce?)"},
		{"of two steps on their own streams", "+a %1 f @2 +b %2 g @h +op %1 k - +op %2 l - @1 - @2 - ==", "a(f op?(k)) b(g op?(l))"},
		{"two on one stream are flagged", "+a +inner f @2 +b g @3 +prefetch @h k @1 - - @2 - @3 - ==", "a~(inner~(f)) b~(g) prefetch <app>(k)"},
		{"also for an operator", "+a f @2 +b g @h +op k - @1 - @2 - ==", "a~(f) b~(g) op(k)"},
		{"a step without a range does not lend its backward", "f @2 +prefetch @h b @2 - ==", "prefetch~ <app>(f b)"},
	})
}

func TestOverlappingRequestsGetNoWorkOfOthers(t *testing.T) {
	checkRules(t, []rule{
		{"twins do not nest", "[r-1 k [r-2 l ]r-2 m ]r-1 ==", "r-1(k m) r-2 <app>(l)"},
		{"even with a range between them", "+loop [r-1 [decode [r-2 k ]r-2 ]decode ]r-1 - ==", "loop(k r-1(decode) r-2)"},
		{"unless that is pushed", "[r-1 +p [r-2 k ]r-2 - ]r-1 ==", "r-1(p(r-2(k)))"},
		{"until it is popped", "[r-1 +p [r-2 - k ]r-2 ]r-1 ==", "r-1(p r-2) <app>(k)"},
		{"a number in a word makes no twin", "[conv1 [conv2 k ]conv2 ]conv1 ==", "conv1(conv2(k))"},
		{"the first overlap of containers", "[a [b k 6s l +op m - == ]a ]b ==", "a b op(m) <app>(k) <app>(l)"},
		{"yields to the pushed container", "+loop [a [b 6s k == ]a ]b - ==", "loop ^a ^b ^<loop>(k)"},
		{"the one that is left has the thread", "[a [b 6s k == ]a l ]b ==", "a b <app>(k) ^<b>(l)"},
		{"a container that loses its totals is flagged", "[a k [b 6s l 200ms == ]a ]b ==", "a~ b ^<a>(k) <app>(l)"},
		{"nor does a request's trace get it", "+traceparent=1 [a - [b 6s k == ]a ]b ==", "#1 #1/a b <app>(k)"},
	})
}

func TestContainersInDoubtKeepTheirTotalsOnlyIfTheyNest(t *testing.T) {
	for ends, want := range map[string]uint64{"]b ]a": 2, "]a ]b": 0} {
		s := newScript(Config{})
		ops := map[string]uint64{}
		s.inspect = func(trace *model.Trace) {
			ops[trace.Root.Name] = trace.Root.Ops
			for _, c := range trace.Containers {
				if trace.Root.Name == "op" && c.Name != "loop" {
					t.Errorf("op is said to be in %s before that is known", c.Name)
				}
			}
		}
		s.play("+loop [a [b k 6s +op l - == " + ends + " - ==")
		s.finish(t)
		if ops["a"] != want || ops["b"] != want || ops["loop"] != 2 {
			t.Errorf("after %s, the operations are %v", ends, ops)
		}
	}
}

func TestRangesHeldAcrossAwaitGetNoWorkOfOthers(t *testing.T) {
	checkRules(t, []rule{
		{"interleaved callers", "+traceparent=1 k +traceparent=2 l - m - +traceparent=3 n - ==", "#1(k) #2 #3(n) <app>(l m)"},
		{"yield to the range around them", "+loop +traceparent=1 +traceparent=2 k +op l - - - - ==", "#1 #2 loop(k op(l))"},
		{"and so do their ranges", "+traceparent=1 +a k +traceparent=2 - l - - ==", "#1(a~(k)) #2 <app>(l)"},
		{"started callers too", "[traceparent=" + traceparent("1", 1) + " [traceparent=" + traceparent("2", 1) + " k ==", "#1 #2 <app>(k)"},
		{"the helper's callers nest", "(1 (2 k ) l ) ==", "#2(k) #1(l)"},
		{"also among interleaved ones", "+traceparent=1 +traceparent=2 (3 k ) - - ==", "#1 #2 #3(k)"},
		{"a suspended task's range adopts nothing", "(1 +a k ) l (1 m - ) ==", "#1 #1/a~(k) #1(m) <app>(l)"},
		{"nor does its started range", "(1 [a k ) l ]a ==", "#1 #1/a~(k) <app>(l)"},
	})
}

func TestPopsThatCrossEndTheRunningTasksRange(t *testing.T) {
	s := newScript(Config{})
	s.play("(1 +a (1 +a2 ) ) (2 +b ) (3 +c )")
	for _, step := range []struct{ words, ended string }{{"(1 - )", ""}, {"(2 - )", "#2/b~"}, {"(1 - )", "#1/a~"}, {"(3 - )", "#3/c~"}} {
		s.traces = nil
		s.play(step.words)
		if step.ended != "" && !slices.Contains(s.traces, step.ended) || step.ended == "" && !slices.Contains(s.traces, "#1/a2~") {
			t.Errorf("%s gave %q", step.words, s.traces)
		}
	}
	s.finish(t)
}

func TestLackOfMemoryFailsARangeOnlyIfItEndsTheProgram(t *testing.T) {
	const failed, recovered = "a('alloc failed)", "a('alloc failed and recovered)"
	died := job.Exit{Known: true, Code: 1}
	for _, c := range []struct {
		name, words string
		exit        job.Exit
		want        string
	}{
		{"it launches again", "+a $ - 1s k ==", died, recovered},
		{"it lives on", "+a $ - 11s", died, recovered},
		{"it ends well", "+a $ - 1s", job.Exit{Known: true}, recovered},
		{"tracing stops", "+a $ -", job.Exit{Stopped: true}, recovered},
		{"its caller goes on after a helper's", "+a @h $ @1 - k ==", died, recovered},
		{"it unwinds and dies", "+a $ - 1s . ==", died, failed},
		{"while another thread launches", "+a $ - @2 k ==", died, failed},
		{"after recovering before", "+b $ k - +a $ - ==", died, failed},
		{"its end is unknown", "+a $ -", job.Exit{}, failed},
	} {
		s := newScript(Config{})
		s.play(c.words)
		s.Emit(&event.ProcessEnd{})
		s.Emit(&job.End{Exit: c.exit})
		l := s.correlator.Ledger()
		l.Exported = s.events
		if !slices.Contains(s.traces, c.want) || !l.Balanced() || slices.Contains(s.traces, "b('alloc failed k)") {
			t.Errorf("%s: got %q and %+v", c.name, s.traces, l)
		}
	}
}

func TestWorkerThatEndsInALackOfMemoryHasFailedIfTheJobGoesOn(t *testing.T) {
	s := newScript(Config{})
	worker := event.Header{Process: 2, Thread: 7, Time: s.Now}
	for _, e := range []event.Event{
		&event.ProcessStart{Header: worker, PID: 2}, &event.Push{Header: worker, Annotation: event.Annotation{Message: "a"}},
		&event.Failure{Header: worker, Function: "alloc", Error: outOfMemory}, &event.Pop{Header: worker}, &event.ProcessEnd{Header: worker},
	} {
		s.Add(e)
	}
	s.play("11s")
	if !slices.Equal(s.traces, []string{"a('alloc failed)"}) {
		t.Errorf("got %q", s.traces)
	}
	s.finish(t)
}

func TestDestroyedDomainLeavesNoRangeOpen(t *testing.T) {
	s := newScript(Config{})
	old := event.Annotation{Message: "old", Domain: "d"}
	s.Emit(&event.Push{Annotation: old})
	s.Emit(&event.RangeStart{Annotation: old, ID: 1})
	s.play("@2")
	s.Emit(&event.DomainEnd{Domain: "d"})
	s.play("@1 +new -")
	s.finish(t)
	if !slices.Equal(s.traces, []string{"old!", "old", "new"}) {
		t.Errorf("got %q", s.traces)
	}
}

// Each task pushes and pops ranges and launches kernels, all named for its request, and is suspended at any point.
func TestNoScheduleOfTasksPutsWorkInAnotherRequest(t *testing.T) {
	placed, owner := 0, regexp.MustCompile(`of\d`)
	for seed := range uint64(200) {
		random, withHelper := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		var words []string
		depths := map[int]int{} // of each running task; without the helper, its caller's range counts
		for step := range 100 {
			task := 1 + random.IntN(3)
			if withHelper {
				words = append(words, fmt.Sprint("(", task))
			}
			choice := random.IntN(5)
			switch {
			case !withHelper && depths[task] == 0:
				words, depths[task] = append(words, fmt.Sprint("+traceparent=", task)), 1
			case choice == 0:
				words, depths[task] = append(words, fmt.Sprint("+of", task)), depths[task]+1
			case choice <= 2 && depths[task] > 0:
				words, depths[task] = append(words, "-"), depths[task]-1
			default:
				words = append(words, fmt.Sprint("k", step, "of", task), []string{"==", "1ms", "2s"}[random.IntN(3)])
			}
			if withHelper {
				words = append(words, ")")
			}
		}
		s := newScript(Config{})
		s.inspect = func(trace *model.Trace) {
			for _, name := range owner.FindAllString(show(trace.Root), -1) {
				if trace.Placed && name != fmt.Sprint("of", trace.ID[1]) {
					t.Fatalf("seed %d: request %d has %s", seed, trace.ID[1], show(trace.Root))
				}
				if trace.Placed {
					placed++
				}
			}
		}
		s.play(strings.Join(words, " ") + " ==")
		s.finish(t)
	}
	if placed < 5000 {
		t.Errorf("only %d ranges and kernels were given a request", placed)
	}
}
