// Package perfetto writes traces as Trace Event JSON, which Perfetto and Chrome open: a lane for
// each thread and each stream, one for each process's steps, an arrow from each launch to its work, and counter tracks for each GPU.
package perfetto

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// firstStreamLane is above every thread id that Linux gives.
const firstStreamLane = 1 << 23

// maxQuotedText bounds the bytes of the cache of names in JSON form.
const maxQuotedText = 4 << 20

// A Writer takes finished traces, and is a [model.Observer] of the same runs.
type Writer struct {
	out       *bufio.Writer
	events    int
	origin    int64 // time 0, since 1970
	processes map[*model.Process]*process
	gpus      map[string]*gpu // by UUID
	pids      map[int]bool
	quoted    memo.Table[string, []byte]
}

type process struct {
	pid     int
	threads map[uint32]string
	streams map[model.Stream][]*lane
	lanes   []*lane
	stepped bool // its lane of steps has a name
}

// A lane's work must not overlap. That of one stream may: a graph's branches, or a kernel that is
// allowed to start early. So a stream has as many lanes as it needs.
type lane struct {
	tid, number int
	stream      model.Stream
	end         int64
}

// NewWriter starts a file.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = out.WriteString(`{"displayTimeUnit":"ns","traceEvents":[`)
	return &Writer{out: out, processes: map[*model.Process]*process{}, gpus: map[string]*gpu{}, pids: map[int]bool{}}
}

// Close ends the file, and returns the first error in writing it.
func (w *Writer) Close(warnings []string) error {
	fmt.Fprintf(w.out, "\n],\"otherData\":{\"origin_unix_ns\":\"%d\"", w.origin)
	for i, warning := range warnings {
		fmt.Fprintf(w.out, `,"warning %d":%s`, i+1, display.Quote(warning))
	}
	_, _ = w.out.WriteString("}}\n")
	return w.out.Flush()
}

func (w *Writer) process(from *model.Process) *process {
	p := w.processes[from]
	if p == nil {
		// Hosts, and a process before and after exec, may share a pid.
		p = &process{pid: max(from.PID, 1), threads: map[uint32]string{}, streams: map[model.Stream][]*lane{}}
		for w.pids[p.pid] {
			p.pid = firstStreamLane + len(w.pids)
		}
		w.processes[from], w.pids[p.pid] = p, true
		w.setOrigin(from)
		w.label(p, 0, "process_name", from.String()+" on "+from.Job.Host())
	}
	return p
}

// setOrigin chooses time 0, unless that has been done. It is a second before the run, since other recordings are read a little ahead or behind.
func (w *Writer) setOrigin(from *model.Process) {
	w.origin = cmp.Or(w.origin, from.Date(from.Job.Time)-1e9)
}

// begin writes an event without its closing brace.
func (w *Writer) begin(phase string, p *process, tid int, name string) {
	w.events++
	if w.events > 1 {
		_ = w.out.WriteByte(',')
	}
	fmt.Fprintf(w.out, "\n{\"ph\":%q,\"pid\":%d,\"tid\":%d,\"name\":%s", phase, p.pid, tid, w.quote(name))
}

func (w *Writer) quote(s string) []byte {
	quoted, known := w.quoted.Get(s)
	if !known {
		quoted = display.Quote(s)
		w.quoted.Put(strings.Clone(s), quoted, len(s)+len(quoted), maxQuotedText)
	}
	return quoted
}

// microseconds keeps every nanosecond, which a float would not.
func (w *Writer) microseconds(key string, ns int64) {
	ns = max(ns, 0)
	fmt.Fprintf(w.out, `,%q:%d.%03d`, key, ns/1000, ns%1000)
}

func (w *Writer) timed(phase string, from *model.Process, tid int, category, name string, at int64) {
	w.begin(phase, w.process(from), tid, name)
	fmt.Fprintf(w.out, `,"cat":%q`, category)
	w.microseconds("ts", from.Date(at)-w.origin)
}

func (w *Writer) slice(from *model.Process, tid int, category, name string, start, end int64) {
	w.timed("X", from, tid, category, name, start)
	w.microseconds("dur", end-start)
}

func (w *Writer) label(p *process, tid int, key, name string) {
	w.begin("M", p, tid, key)
	fmt.Fprintf(w.out, `,"args":{"name":%s}}`, display.Quote(name))
}

// thread returns t's lane. What has no thread goes on that of the process.
func (w *Writer) thread(from *model.Process, t *model.Thread) int {
	if t == nil {
		return 0
	}
	p := w.process(from)
	name, known := p.threads[t.ID]
	if !known || name != t.Name {
		p.threads[t.ID] = t.Name
		w.label(p, int(t.ID), "thread_name", t.Name)
	}
	return int(t.ID)
}

// Add writes what the host did in a trace.
func (w *Writer) Add(t *model.Trace) {
	p := t.Process
	var stalled *model.Launch // the launch of the latest stall, whose call has its slice already
	t.Walk(&model.Visitor{
		Enter: func(r *model.Range) { w.hostRange(p, r) },
		Mark:  func(_ *model.Range, m *model.Mark) { w.mark(p, m) },
		Stall: func(_ *model.Range, s *model.Stall) {
			stalled = s.Launch
			w.untimed(p, s.Launch)
			w.call(p, &s.Call, "stall", s.Kind.String())
		},
		Launch: func(_ *model.Range, l *model.Launch) { w.launch(p, l, l == stalled) },
	})
}

func (w *Writer) hostRange(p *model.Process, r *model.Range) {
	switch {
	case r.Kind == model.LoneMark:
		w.mark(p, &model.Mark{Time: r.Start, Thread: r.Thread, Name: r.Name, Annotation: r.Annotation, Stack: r.Stack})
	case !r.IsRange():
	case r.Kind == model.Pushed && !r.Crosses:
		w.slice(p, w.thread(p, r.Thread), "range", r.Name, r.Start, r.End)
		w.annotation(r.Name, &r.Annotation, r.Stack, r)
	default: // it need not nest among its thread's others
		tid := w.thread(p, r.Thread)
		w.timed("b", p, tid, "range", r.Name, r.Start)
		fmt.Fprintf(w.out, `,"id2":{"local":"%#x"}`, uint64(r.ID))
		w.annotation(r.Name, &r.Annotation, r.Stack, r)
		w.timed("e", p, tid, "range", r.Name, r.End)
		fmt.Fprintf(w.out, `,"id2":{"local":"%#x"}}`, uint64(r.ID))
	}
}

func (w *Writer) mark(p *model.Process, m *model.Mark) {
	name := m.Name
	if m.Failure != nil {
		name = m.Failure.String()
	}
	w.timed("i", p, w.thread(p, m.Thread), "mark", name, m.Time)
	_, _ = w.out.WriteString(`,"s":"t"`)
	w.annotation(name, &m.Annotation, m.Stack, nil)
}

// annotation ends an event, which is of r unless that is nil.
func (w *Writer) annotation(name string, a *event.Annotation, stack *event.Stack, r *model.Range) {
	fmt.Fprintf(w.out, `,"args":{"domain":%s`, w.quote(cmp.Or(a.Domain, "default")))
	for _, text := range [][2]string{{"message", a.Message}, {"fields", a.Fields}} {
		if text[1] != "" && text[1] != name {
			fmt.Fprintf(w.out, `,%q:%s`, text[0], display.Quote(text[1]))
		}
	}
	if r != nil {
		w.totals(r)
	}
	w.endArguments(stack)
}

// endArguments ends an event that has other arguments, with those for the site of a stack, which may be nil.
func (w *Writer) endArguments(stack *event.Stack) {
	if stack != nil {
		_ = w.out.WriteByte(',')
		w.site(stack)
	}
	_, _ = w.out.WriteString("}}")
}

func (w *Writer) site(stack *event.Stack) {
	site := model.SiteOf(stack)
	fmt.Fprintf(w.out, `"site":%s,"function":%s`, w.quote(site.String()), w.quote(site.Function))
}

// totals writes the arguments that only a range has. They agree with its span's attributes.
func (w *Writer) totals(r *model.Range) {
	if r.EndFields != "" {
		fmt.Fprintf(w.out, `,"end_fields":%s`, display.Quote(r.EndFields))
	}
	if busy, known := stats.Busy(r); known {
		fmt.Fprintf(w.out, `,"gpu_busy_ns":%d`, busy)
	}
	if r.Ops > 0 {
		fmt.Fprintf(w.out, `,"gpu_ops":%d`, r.Ops)
	}
	if r.Untraced {
		_, _ = w.out.WriteString(`,"gpu_untraced":true`)
	}
	if r.Unfinished || r.Incomplete {
		fmt.Fprintf(w.out, `,"unfinished":%t,"incomplete":%t`, r.Unfinished, r.Incomplete)
	}
}

func (w *Writer) call(p *model.Process, c *model.Call, category, name string) {
	w.slice(p, w.thread(p, c.Thread), category, name, c.Time, c.Returned)
	if c.Stack != nil {
		_, _ = w.out.WriteString(`,"args":{`)
		w.site(c.Stack)
		_ = w.out.WriteByte('}')
	}
	_ = w.out.WriteByte('}')
}

// untimed writes a slice for l if l is not nil and some of its work was never timed.
func (w *Writer) untimed(p *model.Process, l *model.Launch) {
	if l != nil && l.Outcome != 0 {
		w.slice(p, w.thread(p, l.Thread), "untimed", l.UntimedName(), l.Time, l.Returned)
		fmt.Fprintf(w.out, `,"args":{"suspect":%t`, l.Outcome == model.Suspect)
		w.endArguments(l.Stack)
	}
}

// launch writes the start of the arrow to l's work, and a slice for it to start from unless a stall has made one.
func (w *Writer) launch(p *model.Process, l *model.Launch, stalled bool) {
	if !stalled {
		w.untimed(p, l)
	}
	if l.Thread == nil || len(l.Work) == 0 {
		return
	}
	if !stalled {
		w.call(p, &l.Call, "launch", "launch")
	}
	w.timed("s", p, w.thread(p, l.Thread), "launch", "launch", l.Time)
	fmt.Fprintf(w.out, `,"id":"%#x"}`, uint64(l.ID))
}

// Ran implements [model.Observer]. Work comes here nearly in order, which its traces do not.
func (w *Writer) Ran(from *model.Process, l *model.Launch, work *model.Work) {
	p := w.process(from)
	stream := work.Lane()
	lanes := p.streams[stream]
	i := slices.IndexFunc(lanes, func(l *lane) bool { return l.end <= work.Start })
	if i < 0 {
		i, lanes = len(lanes), append(lanes, &lane{tid: firstStreamLane + len(p.lanes), number: len(lanes), stream: stream})
		p.streams[stream], p.lanes = lanes, append(p.lanes, lanes[i])
	}
	lanes[i].end = max(work.End, work.Start+1)
	w.slice(from, lanes[i].tid, "gpu", work.Name(), work.Start, work.End)
	k := work.Kernel
	if k != nil {
		fmt.Fprintf(w.out, `,"args":{"kernel":%s,"grid":"%v","block":"%v"`, w.quote(k.Full), k.Grid, k.Block)
	} else {
		fmt.Fprintf(w.out, `,"args":{"bytes":%d,"host_memory":%q`, work.Bytes, work.HostMemory())
		if work.Migration != 0 {
			fmt.Fprintf(w.out, `,"cause":%q`, naming.MigrationCause(work.Migration))
		}
		if work.Batch != 0 {
			fmt.Fprintf(w.out, `,"copies":%d`, work.Batch)
		}
	}
	w.collective(l, work)
	w.endArguments(l.StackOf(work))
	// Of a graph's nodes, only the first gets an arrow.
	if l.Thread != nil && len(l.Work) == 1 {
		w.timed("f", from, lanes[i].tid, "launch", "launch", work.Start)
		fmt.Fprintf(w.out, `,"bp":"e","id":"%#x"}`, uint64(l.ID))
	}
}

// Stalled implements [model.Observer].
func (*Writer) Stalled(*model.Process, *model.Stall, *model.Range) {}

// Switched implements [model.Observer].
func (*Writer) Switched(*model.Process, int64, bool) {}

// Reached implements [model.Observer]. Streams are named at the end, since names may come late.
func (w *Writer) Reached(from *model.Process, gpu int64) {
	if gpu == math.MaxInt64 {
		w.memory(from)
	}
	p := w.processes[from]
	if p == nil || gpu != math.MaxInt64 {
		return
	}
	for _, l := range p.lanes {
		name := from.StreamLabel(l.stream)
		if l.number > 0 {
			name += fmt.Sprintf(", overlapping %d", l.number)
		}
		w.label(p, l.tid, "thread_name", name)
	}
	delete(w.processes, from)
}
