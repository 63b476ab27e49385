package correlate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

// A script feeds a Correlator from words. No GPU is involved: this tests the rules alone.
//
//	+a -    push and pop       [a ]a    start and end     'm   mark
//	k       launch kernel k    =k       k's record        ==   all records due, then a watermark
//	@2 @h   go on on thread 2, or on a helper thread      3s   let time pass
//	{a {A   start from a goroutine, with a trace of its own if in upper case
//	.  .(  .)  wait for the GPU, or begin and end that    ,   a call fails
//	(1 )    enter and leave caller 1 as the Python helper does          $    an allocation fails
//	%7      launch on stream 7 from now on                              &    a memset, which has no stream
type script struct {
	*Correlator
	now      int64
	thread   uint32
	stream   uint32
	depths   map[uint32]int
	callers  map[uint32]int // the depths in the Python helper's domain
	warnings []string
	ids      map[string]uint64
	due      []string
	traces   []string
	events   uint64
	inspect  func(*model.Trace)
}

const helperThread = 99

func newScript(config Config) *script {
	s := &script{now: 1, depths: map[uint32]int{}, callers: map[uint32]int{}, ids: map[string]uint64{}, inspect: func(*model.Trace) {}}
	s.Correlator = New(config, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
		if t.Root.Kind != model.ProcessSpan {
			s.inspect(t)
			text := show(t.Root)
			switch {
			case t.Root.Proxy:
				text = fmt.Sprint("#", t.ID[1], strings.TrimLeftFunc(text, func(r rune) bool { return r != '(' }))
			case t.Parent != 0:
				text = fmt.Sprint("#", t.ID[1], "/", text)
			case len(t.Links) > 1:
				text = "^" + text
			}
			s.traces = append(s.traces, text)
			s.events += t.Root.Events()
		}
		return model.Receipt{}
	}, func(text string) { s.warnings = append(s.warnings, text) })
	s.Handle(&job.Start{PID: 1, Program: "app"})
	s.Handle(&event.ProcessStart{Header: s.header(), PID: 1})
	s.thread = helperThread
	s.Handle(&event.ThreadStart{Header: s.header(), Name: "pt_autograd_0"})
	s.thread = 1
	return s
}

// show writes name(children). <> is a window, ? inferred, ! unfinished and ~ incomplete.
// A trace that links to a range begins with ^, and a branch of a caller's trace with its number.
func show(r *model.Range) string {
	flag := func(set bool, text string) string { return map[bool]string{true: text}[set] }
	text := r.Name
	if r.Kind == model.Window {
		text = "<" + text + ">"
	}
	var inside []string
	for _, m := range r.Marks {
		inside = append(inside, "'"+m.Name+flag(m.Failure != nil && !m.Failed(), " and recovered"))
	}
	for stall, l := range r.Calls() {
		if stall != nil {
			inside = append(inside, "."+flag(stall.Unfinished, "!"))
		}
		if l == nil {
			continue
		}
		for _, w := range l.Work {
			inside = append(inside, workName(&w)+flag(l.Inferred, "?"))
		}
	}
	for _, child := range r.Ranges {
		inside = append(inside, show(child))
	}
	return text + flag(r.Inferred, "?") + flag(r.Unfinished, "!") + flag(r.Incomplete, "~") + flag(inside != nil, "("+strings.Join(inside, " ")+")")
}

func workName(w *model.Work) string {
	if w.Kernel == nil {
		return w.Name()
	}
	return w.Kernel.Name
}

func (s *script) header() event.Header {
	s.now += 10
	return event.Header{Process: 1, Thread: s.thread, Time: s.now}
}

func (s *script) id(name string) uint64 {
	if s.ids[name] == 0 {
		s.ids[name] = uint64(len(s.ids) + 1)
	}
	return s.ids[name]
}

func traceparent(trace string, span int64) string {
	return fmt.Sprintf("00-%032s-%016x-01", trace, span)
}

func (s *script) play(words string) {
	for word := range strings.FieldsSeq(words) {
		h, name := s.header(), word[1:]
		pause, err := time.ParseDuration(word)
		switch a := (event.Annotation{Message: name}); {
		case err == nil:
			s.now += int64(pause)
			s.Handle(&event.Watermark{Header: s.header()})
		case word == "==":
			for len(s.due) > 0 {
				s.play("=" + s.due[0])
			}
			s.Handle(&event.Watermark{Header: s.header(), GPU: h.Time})
		case word == ".":
			s.play(".( .)")
		case word == ".(":
			s.Handle(&event.Call{Header: h, Op: event.OpStreamSync})
		case word == ".)":
			s.Handle(&event.Return{Header: h})
		case word == ",":
			s.Handle(&event.Failure{Header: h, Function: "f"})
		case word == "$":
			s.Handle(&event.Failure{Header: h, Function: "alloc", Error: outOfMemory})
		case word == "&":
			id := uint32(s.id(fmt.Sprint(h.Time)))
			s.Handle(&event.Call{Header: h, Correlation: id, Op: event.OpMemset, Stream: event.NoStream})
			s.Handle(&event.Return{Header: s.header(), Correlation: id})
			s.Handle(&event.Work{Header: s.header(), Start: h.Time, End: h.Time + 5, Correlation: id, Op: event.OpMemset})
		case word[0] == '%':
			n, _ := strconv.Atoi(name)
			s.stream = uint32(n)
		case word[0] == '(':
			a = event.Annotation{Message: callerPrefix + traceparent(name, 1), Domain: nestedDomain}
			s.Handle(&event.Push{Header: h, Annotation: a, Depth: s.callers[s.thread]})
			s.callers[s.thread]++
		case word == ")":
			s.callers[s.thread] = max(s.callers[s.thread]-1, 0)
			s.Handle(&event.Pop{Header: h, Domain: nestedDomain, Depth: s.callers[s.thread]})
		case word == "@h":
			s.thread = helperThread
		case word[0] == '@':
			n, _ := strconv.Atoi(name)
			s.thread = uint32(n)
		case word[0] == '{':
			e := &event.RangeStart{Header: h, Annotation: a, ID: s.id(name), Roams: true}
			if name == strings.ToUpper(name) {
				id := model.SpanID(s.id(name))
				e.Context = event.SpanContext{TraceID: model.TraceID{1, uint64(id)}.Bytes(), SpanID: id.Derive(0).Bytes(), Sampled: true}
			}
			s.Handle(e)
		case word[0] == '+':
			if n, ok := strings.CutPrefix(name, callerPrefix); ok {
				a.Message = callerPrefix + traceparent(n, h.Time)
			}
			s.Handle(&event.Push{Header: h, Annotation: a, Depth: s.depths[s.thread]})
			s.depths[s.thread]++
		case word == "-":
			s.depths[s.thread] = max(s.depths[s.thread]-1, 0)
			s.Handle(&event.Pop{Header: h, Depth: s.depths[s.thread]})
		case word[0] == '[':
			s.Handle(&event.RangeStart{Header: h, Annotation: a, ID: s.id(name)})
		case word[0] == ']':
			s.Handle(&event.RangeEnd{Header: h, ID: s.id(name)})
		case word[0] == '\'':
			if n, ok := strings.CutPrefix(name, linkPrefix); ok {
				a.Message = linkPrefix + traceparent(n, 1)
			}
			s.Handle(&event.Mark{Header: h, Annotation: a})
		case word[0] == '=':
			s.due = slices.DeleteFunc(s.due, func(due string) bool { return due == name })
			s.Handle(&event.Work{Header: h, Start: h.Time - 5, End: h.Time, Correlation: uint32(s.id(name)), Op: event.OpKernel, Kernel: event.Kernel{Name: name}})
		default:
			s.due = append(s.due, word)
			s.Handle(&event.Call{Header: h, Correlation: uint32(s.id(word)), Op: event.OpKernel, Stream: s.stream})
			s.Handle(&event.Return{Header: s.header(), Correlation: uint32(s.id(word))})
		}
	}
}

func (s *script) finish(t *testing.T) {
	t.Helper()
	p := s.processes[1]
	s.Close()
	l := s.Ledger()
	if l.Exported = s.events; !l.Balanced() || p.held != 0 || len(p.waiting) != 0 {
		t.Errorf("the ledger is %+v, with %d events held and %d traces waiting", l, p.held, len(p.waiting))
	}
	left := []int{p.heldText, p.awaiting.events, p.awaiting.text, p.openBytes, len(p.started), len(p.alike), int(p.looseTwins), len(p.candidates), len(s.warnings)}
	for _, thread := range p.threads {
		left = append(left, int(thread.twins), len(thread.adopters), len(thread.looseAdopters), len(thread.suspended), thread.callers.count)
	}
	if slices.ContainsFunc(left, func(n int) bool { return n != 0 }) {
		t.Errorf("the books do not close: %v, with the warnings %q", left, s.warnings)
	}
}

// A rule is a script, and the traces that it gives in any order.
type rule struct{ name, words, want string }

func checkRules(t *testing.T, rules []rule) {
	t.Helper()
	for _, c := range rules {
		t.Run(c.name, func(t *testing.T) {
			s := newScript(Config{})
			s.play(c.words)
			s.finish(t)
			got, want := slices.Sorted(slices.Values(s.traces)), splitTraces(c.want)
			if !slices.Equal(got, want) {
				t.Errorf("%s gave %q, want %q", c.words, got, want)
			}
		})
	}
}

func TestParentsAndTraces(t *testing.T) {
	checkRules(t, []rule{
		{"work belongs where it was launched", "+a k - +b =k l - ==", "a(k) b(l)"},
		{"the most recently begun range wins", "+a [b k +c l - ]b m - ==", "a(m b(k c(l)))"},
		{"another thread's ranges do not count", "+a @2 k @1 - ==", "a <app>(k)"},
		{"a range ends on another thread", "[a k @2 ]a @1 l ==", "a(k) <app>(l)"},
		{"a started range outlasts a pushed one", "+o +a [b k - l ]b - ==", "o(a b(k l))"},
		{"a pushed range outlasts a started one", "[a +b k ]a l - ==", "a b(k l)"},
		{"overlapping requests yield to the pushed range", "+loop [a k [b l 'm ]a n ]b - ==", "loop('m l a(k) b(n))"},
		{"or to a window", "[a [b k ]a ]b ==", "a b <app>(k)"},
		{"a short request inside the overlap is no better", "[a [b [c k ]c ]a ]b ==", "c a b <app>(k)"},
		{"a pushed range keeps its own", "[a [b +p k - ]a ]b ==", "a b p(k)"},
		{"a helper works for the one busy thread", "+a +b @h k +op l - @1 - - ==", "a(b(k? op?(l)))"},
		{"but never guesses between two", "+a @2 +b @h k @2 - @1 - ==", "b~ a~ <app>(k)"},
		{"a helper's range may outlast its parent", "+a @h +op k @1 - @h - ==", "a op(k)"},
		{"a mark outside any range is a trace", "'m", "m"},
		{"libraries' ranges join a window", "+aten::mm k - +aten::add - ==", "<app>(aten::mm(k) aten::add)"},
		{"windows are cut at idle gaps", "k l 200ms m ==", "<app>(k l) <app>(m)"},
		{"and after a wait for a whole step", "k 2ms . l . 2ms m . n ==", "<app>(k .) <app>(l . m .) <app>(n)"},
		{"but not among copies alone", ". 2ms . k ==", "<app>(. . k)"},
		{"also if an operator waits", "k 2ms +aten::item . - l ==", "<app>(k aten::item(.)) <app>(l)"},
		{"a long wait stays with its work", "k .( 500ms .) l ==", "<app>(k .) <app>(l)"},
		{"a wait may be longer than any trace", "+a .( 30s .) -", "a ^<a>(.)"},
		{"a hang is an unfinished wait", "+a k .(", "a!~(.!)"},
		{"a failure is its range's, however long that is", "+a 6s , -", "a('f failed)"},
		{"or a window's", ",", "<app>('f failed)"},
		{"work without a launch has a window", "+a =k -", "a <app>(k)"},
		{"a long range is a container", "+main +s k - l 6s +s m - == - ==", "^s(k) ^s(m) ^<main>(l) main"},
		{"containers nest", "+main +epoch +s - 6s - -", "^s ^epoch main"},
		{"long requests that overlap adopt nothing", "[x [y ]x ]y [a [b k 6s l ]a ]b ==", "x y b a <app>(k) <app>(l)"},
		{"an earlier overlap does not empty later steps", "[main [a [b ]a ]b 6s [s k ]s == ]main", "^a ^b ^s(k) main"},
		{"a long batch keeps its links", "+batch 'link=1 6s -", "batch('link)"},
		{"late work links to its range", "+a +b k l =k - - 11s ==", "a(b~(k)) ^<b>(l)"},
		{"a goroutine's range is a guess", "{a k +b l - ]a ==", "a(k? b?(l))"},
		{"unless the goroutine is pinned", "+p {a k ]a - ==", "p(a(k))"},
		{"another goroutine's end does not disturb a pinned one", "{x +p {a k ]x l ]a - ==", "x p(a(k l))"},
		{"a request's is not even guessed", "{A k +b l - ]A ==", "A b(l) <app>(k)"},
		{"nor is another while there are two requests", "{A @2 {B @3 {c k ]c ]B ]A ==", "A B c <app>(k)"},
		{"nor is one of several goroutines' twins", "{r-1 @2 {r-2 k ]r-2 @1 l ]r-1 ==", "r-1(l?) r-2 <app>(k)"},
		{"never one of two requests", "{A @2 {B k ]B ]A ==", "A B <app>(k)"},
		{"a caller's range takes what its thread starts", "+o +traceparent=1 k +a l - - m - ==", "o(m) #1(k a(l))"},
		{"the innermost of one request's spans wins", "+traceparent=1 +traceparent=1 k - l - ==", "#1(k) #1(l)"},
		{"a range may outlast its caller's", "+traceparent=1 [a - k ]a ==", "#1 #1/a(k)"},
		{"a long request stays in place", "+traceparent=1 +a k +b l - 6s m - - ==", "#1 #1/a #1/b(l) #1(k) #1(m)"},
		{"the end of the process closes what is open", "+a [b @h +c k", "a!(b!(c?!~))"},
	})
}

func splitTraces(text string) (traces []string) {
	depth, from := 0, 0
	for i, r := range text + " " {
		depth += map[rune]int{'(': 1, ')': -1}[r]
		if r == ' ' && depth == 0 {
			traces, from = append(traces, text[from:i]), i+1
		}
	}
	slices.Sort(traces)
	return traces
}

func TestATraceLeavesAsSoonAsItsWorkIsIn(t *testing.T) {
	s := newScript(Config{})
	for _, step := range []struct {
		words  string
		traces int
	}{{"+a k l -", 0}, {"=l 9s", 0}, {"=k 1ms", 1}, {"+b -", 2}} {
		if s.play(step.words); len(s.traces) != step.traces {
			t.Errorf("after %q, the traces are %q", step.words, s.traces)
		}
	}
}

func TestAReusedCorrelationIDMeansTheNewerCall(t *testing.T) {
	s := newScript(Config{})
	s.play("+a k - +b k =k -")
	if s.finish(t); !slices.Equal(s.traces, []string{"a~", "b(k)"}) || s.Ledger().Lost[ledger.NeverReported] != 1 {
		t.Errorf("got %q and %+v", s.traces, s.Ledger())
	}
}

func TestFiltersLeaveRangesOutAndKeepTheirContents(t *testing.T) {
	s := newScript(Config{Filter: Filter{ExcludeNames: []string{"main", "x*"}, IncludeDomains: []string{"default"}}})
	s.play("+main +a +x/1 k 'x 'm [xy +b l - ]xy - - +traceparent=1 n - - ==")
	s.Handle(&event.Mark{Header: s.header(), Annotation: event.Annotation{Message: "m", Domain: "other"}})
	if s.finish(t); !slices.Equal(s.traces, []string{"a('m k b(l))", "#1(n)"}) || s.Ledger().Filtered != 5 {
		t.Errorf("got %q and %+v", s.traces, s.Ledger())
	}
}

func TestWorkThatOutlastsARoundOfIDsIsNotANewerCalls(t *testing.T) {
	for _, used := range []uint64{1<<31 + 5, 1 << 32} {
		s := newScript(Config{MaxTraceDuration: time.Hour})
		s.play("+a k -")
		began := s.now
		s.play("5s")
		for id := uint64(0); id < used; id += 1 << 20 {
			s.Handle(&event.Call{Header: s.header(), Correlation: uint32(id + 1<<20), Op: event.OpLookup})
		}
		s.play("+b k")
		s.Handle(&event.Work{Header: s.header(), Start: began, End: s.now, Correlation: 1, Op: event.OpKernel, Kernel: event.Kernel{Name: "old"}})
		s.play("=k -")
		if s.finish(t); !slices.Contains(s.traces, "b(k)") || !slices.Contains(s.traces, "<app>(old)") {
			t.Errorf("got %q", s.traces)
		}
	}
}

func TestEachStallHasOneSpanHoweverLong(t *testing.T) {
	for _, op := range []event.Op{event.OpMemcpy, event.OpLink, event.OpLoad} {
		for _, wait := range []string{"1s", "2s 15s"} {
			s := newScript(Config{})
			began := s.header()
			s.Handle(&event.Call{Header: began, Correlation: 1, Op: op, Synchronous: true})
			s.play(wait)
			s.Handle(&event.Return{Header: s.header(), Correlation: 1})
			if op != event.OpMemcpy {
				s.Handle(&event.Compile{Header: s.header(), Start: began.Time, End: s.now, Correlation: 1})
			}
			s.play("1ms ==")
			if s.finish(t); !slices.Equal(s.traces, []string{"<app>(.)"}) {
				t.Errorf("a call of kind %d that lasts %s gave %q", op, wait, s.traces)
			}
		}
	}
}

func TestGraphsAreForgottenOnceTheirWorkIsIn(t *testing.T) {
	s := newScript(Config{})
	for id := range uint32(100) {
		s.Handle(&event.Graph{Header: s.header(), Change: event.GraphCreated, ID: id})
		s.play("+layer")
		s.Handle(&event.Graph{Header: s.header(), Change: event.GraphNodeAdded, ID: id, Node: uint64(id)})
		s.play("-")
		s.Handle(&event.Graph{Header: s.header(), Change: event.GraphDestroyed, ID: id})
	}
	p := s.processes[1]
	if s.play("1s"); len(p.nodes) != 100 {
		t.Errorf("%d nodes are known while their work may come", len(p.nodes))
	}
	if s.play("=="); len(p.nodes)+len(p.byID)+len(p.destroyed) > 0 {
		t.Errorf("%d nodes are known after it", len(p.nodes))
	}
}

func TestMoreHelperThreadsByPattern(t *testing.T) {
	s := newScript(Config{HelperThreads: []string{"io-*"}})
	s.Handle(&event.Name{Header: s.header(), Of: event.NamedThread, ID: 2, Text: "io-1"})
	if s.play("+a @2 k @1 - =="); !slices.Equal(s.traces, []string{"a(k?)"}) {
		t.Errorf("got %q", s.traces)
	}
}

func TestAnExitedThreadsRangeDoesNotConfuseHelpers(t *testing.T) {
	s := newScript(Config{})
	s.play("@2 [job")
	s.Handle(&event.ThreadEnd{Header: s.header()})
	if s.play("@1 +a @h k @1 - =="); !slices.Equal(s.traces, []string{"a(k?)"}) {
		t.Errorf("got %q", s.traces)
	}
}

func TestWorkOfAbandonedLaunchesIsCountedOnce(t *testing.T) {
	s := newScript(Config{})
	const n = maxQueued + 1
	for i := range uint32(n) {
		s.Handle(&event.Call{Header: s.header(), Correlation: i, Op: event.OpKernel})
	}
	s.play("1ms")
	for i := range uint32(n) {
		s.Handle(&event.Work{Header: s.header(), Correlation: i, Op: event.OpKernel})
	}
	if s.finish(t); s.Ledger().Work != n {
		t.Errorf("got %+v", s.Ledger())
	}
}

func TestMemoryIsBoundedUnderRangesThatNeverEnd(t *testing.T) {
	s := newScript(Config{})
	s.play("+main")
	s.play(strings.Repeat("+s - ", maxHeld+1) + "1ms")
	held := s.processes[1].held
	if held != 0 {
		t.Errorf("%d events are held", held)
	}
	s.finish(t)
}

func TestAnyProgramGivesSoundTraces(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newScript(Config{MaxTraceDuration: time.Duration(1+random.IntN(3)) * time.Second})
		seen := map[model.SpanID]bool{}
		var check func(r *model.Range)
		check = func(r *model.Range) {
			if seen[r.ID] && !r.Proxy {
				t.Errorf("%s repeats an id", r.Message)
			}
			seen[r.ID] = seen[r.ID] || !r.Proxy
			for _, l := range r.Launches {
				for i := range 8 { // as many as a graph might have
					if seen[l.WorkID(i)] {
						t.Errorf("work under %s repeats an id", r.Message)
					}
					seen[l.WorkID(i)] = true
				}
				if r.Kind != model.Window && (l.Time < r.Start || l.Time > r.End || !l.Inferred && l.Thread != r.Thread) {
					t.Errorf("a launch is wrongly under %s", r.Message)
				}
			}
			for _, child := range r.Ranges {
				if check(child); child.Start < r.Start || child.End > r.End {
					t.Errorf("%s is not inside %s", child.Message, r.Message)
				}
			}
		}
		s.inspect = func(trace *model.Trace) { check(trace.Root) }

		var words []string
		for i := range 300 {
			recent := max(0, i-random.IntN(25))
			words = append(words, []string{
				fmt.Sprint("+p", i), "+aten::op", "-", "-", "-", fmt.Sprint("[s", i), fmt.Sprint("]s", recent), fmt.Sprint("]s", recent/2),
				fmt.Sprint("]s", max(0, i-1-random.IntN(3))), fmt.Sprint("k", i), fmt.Sprint("k", i), "'m", "@1", "@2", "@h", "==", "1ms", "700ms",
				".", ".(", ",", "+traceparent=1", fmt.Sprint("{s", i), fmt.Sprint("{S", i), fmt.Sprint("]S", recent), "-",
				"+traceparent=2", "(1", "(2", ")", ")", ")", fmt.Sprint("[r-", i), fmt.Sprint("{r-", i), fmt.Sprint("]r-", recent), "$", "%1", "%2", "&",
			}[random.IntN(26+13*int(seed%2))])
		}
		s.play(strings.Join(words, " "))
		if s.finish(t); t.Failed() {
			t.Fatalf("seed %d: %s", seed, words)
		}
	}
}
