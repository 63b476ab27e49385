package correlate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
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
	correlator *Correlator
	*eventtest.Stream
	stream   uint32
	warnings []string
	ids      map[string]uint64
	due      []string
	traces   []string
	events   uint64
	inspect  func(*model.Trace)
	receipt  func(*model.Trace) model.Receipt
}

const helperThread = 99

func newScript(config Config) *script {
	s := &script{Stream: eventtest.New(), ids: map[string]uint64{}, inspect: func(*model.Trace) {}}
	s.receipt = func(*model.Trace) model.Receipt { return model.Receipt{} }
	s.correlator = New(config, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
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
		return s.receipt(t)
	}, func(text string) { s.warnings = append(s.warnings, text) })
	s.Sink, s.Tick = s.correlator.Handle, 10
	s.StartJob(1)
	s.StartProcess()
	s.Thread = helperThread
	s.Emit(&event.ThreadStart{Name: "pt_autograd_0"})
	s.Thread = 1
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
		s.playWord(word)
	}
}

func (s *script) playWord(word string) {
	name := word[1:]
	a := event.Annotation{Message: name}
	number, _ := strconv.Atoi(name)
	pause, err := time.ParseDuration(word)
	switch {
	case err == nil:
		s.Sleep(pause)
		s.Emit(&event.Watermark{})
	case word == "==":
		for len(s.due) > 0 {
			s.playWord("=" + s.due[0])
		}
		s.Flush()
	case word == ".":
		s.Call(event.OpStreamSync, nil)
	case word == ".(":
		s.Emit(&event.Call{Op: event.OpStreamSync})
	case word == ".)":
		s.Emit(&event.Return{})
	case word == ",":
		s.Emit(&event.Failure{Function: "f"})
	case word == "$":
		s.Emit(&event.Failure{Function: "alloc", Error: outOfMemory})
	case word == "&":
		id := uint32(s.id(fmt.Sprint(s.Now)))
		s.Emit(&event.Call{Correlation: id, Op: event.OpMemset, Stream: event.NoStream}, &event.Return{Correlation: id},
			&event.Work{Start: s.Now + s.Tick, End: s.Now + s.Tick + 5, Correlation: id, Op: event.OpMemset})
	case word[0] == '%':
		s.stream = uint32(number)
	case word[0] == '(':
		s.PushWith(event.Push{Annotation: event.Annotation{Message: callerPrefix + traceparent(name, 1), Domain: nestedDomain}})
	case word == ")":
		s.PopWith(event.Pop{Domain: nestedDomain})
	case word == "@h":
		s.Thread = helperThread
	case word[0] == '@':
		s.Thread = uint32(number)
	case word[0] == '{':
		e := &event.RangeStart{Annotation: a, ID: s.id(name), Roams: true}
		if name == strings.ToUpper(name) {
			id := model.SpanID(s.id(name))
			e.Context = event.SpanContext{TraceID: model.TraceID{1, uint64(id)}.Bytes(), SpanID: id.Derive(0).Bytes(), Sampled: true}
		}
		s.Emit(e)
	case word[0] == '+':
		if n, ok := strings.CutPrefix(name, callerPrefix); ok {
			name = callerPrefix + traceparent(n, s.Now)
		}
		s.Push(name)
	case word == "-":
		s.Pop()
	case word[0] == '[':
		s.Emit(&event.RangeStart{Annotation: a, ID: s.id(name)})
	case word[0] == ']':
		s.Emit(&event.RangeEnd{ID: s.id(name)})
	case word[0] == '\'':
		if n, ok := strings.CutPrefix(name, linkPrefix); ok {
			name = linkPrefix + traceparent(n, 1)
		}
		s.Mark(name)
	case word[0] == '=':
		s.due = slices.DeleteFunc(s.due, func(due string) bool { return due == name })
		s.Emit(&event.Work{Start: s.Now + 5, End: s.Now + s.Tick, Correlation: uint32(s.id(name)), Op: event.OpKernel, Kernel: event.Kernel{Name: name}})
	default:
		s.due = append(s.due, word)
		id := uint32(s.id(word))
		s.Emit(&event.Call{Correlation: id, Op: event.OpKernel, Stream: s.stream}, &event.Return{Correlation: id})
	}
}

// finish ends the stream, and checks that every event is accounted for and every part is empty.
func (s *script) finish(t *testing.T) {
	t.Helper()
	p := s.correlator.processes[1]
	s.correlator.Close()
	l := s.correlator.Ledger()
	l.Exported = s.events
	if !l.Balanced() || p.held.events != 0 || len(p.waiting.traces) != 0 {
		t.Errorf("the ledger is %+v, with %d events held and %d traces waiting", l, p.held.events, len(p.waiting.traces))
	}
	left := []int{
		p.held.text, p.waiting.load.events, p.waiting.load.text, p.open.bytes, len(p.open.started), len(p.overlaps.alike),
		int(p.overlaps.threadlessTwins), len(p.helpers.candidates), len(p.shortages.byFailure), p.windows.waiters, len(s.warnings),
	}
	for th := range p.threads.each {
		left = append(left, int(th.overlap.twins), len(th.overlap.adopters), len(th.overlap.threadlessAdopters), len(th.callers.suspended), th.callers.count)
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
