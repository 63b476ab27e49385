package spans

import (
	"fmt"
	"math"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxEventBytes keeps a span with many marks small enough to send. Further marks become spans.
const maxEventBytes = 512 << 10

var kinds = [...]string{
	correlate.Pushed:      "range",
	correlate.Started:     "range",
	correlate.Window:      "window",
	correlate.LoneMark:    "mark",
	correlate.ProcessSpan: "process",
}

// tree yields r and everything below it, and reports whether to go on.
func (b *Builder) tree(r *correlate.Range, parent correlate.SpanID) bool {
	marks := r.Marks
	if !r.Proxy {
		if marks = b.own(r, parent); !b.yield(&b.span) {
			return false
		}
	}
	for i := range marks {
		m := &marks[i]
		s := b.begin(b.process.host, m.ID, r.ID, naming.Range(m.Message), m.Time, m.Time)
		s.Attributes = b.annotation(threadAttributes(s.Attributes.String("gpuspan.kind", "mark"), m.Thread), &m.Annotation)
		if m.Link != (correlate.Ref{}) {
			s.Name, s.Links = "link", append(s.Links, link(m.Link))
		}
		if !b.yield(s) {
			return false
		}
	}
	for _, l := range r.Launches {
		if !b.launch(l, r.ID) {
			return false
		}
	}
	for _, child := range r.Ranges {
		if !b.tree(child, r.ID) {
			return false
		}
	}
	return true
}

// own makes r's span in b.span, and returns the marks that did not fit in it.
func (b *Builder) own(r *correlate.Range, parent correlate.SpanID) []correlate.Mark {
	s := b.begin(b.process.host, r.ID, parent, naming.Range(r.Message), r.Start, r.End)
	a := s.Attributes.String("gpuspan.kind", kinds[r.Kind])
	switch r.Kind {
	case correlate.ProcessSpan:
		a, s.Error = processAttributes(a, b.trace.Process)
		s.Weight = 0
	case correlate.Window:
		s.Weight = 0
	default:
		a = b.annotation(threadAttributes(a, r.Thread), &r.Annotation)
	}
	if r.Ops > 0 {
		a = a.Int("gpuspan.gpu.busy_ns", r.Busy).Int("gpuspan.gpu.ops", int64(r.Ops))
	}
	if r == b.trace.Root {
		if r.Thread != nil {
			a = a.Int("gpuspan.sequence", int64(b.trace.Sequence))
		}
		for _, to := range b.trace.Links {
			s.Links = append(s.Links, link(to))
		}
	}
	if r.Link != (correlate.Ref{}) {
		s.Name, s.Links = "link", append(s.Links, link(r.Link))
	}
	a = flag(a, "gpuspan.parent.inferred", r.Inferred)
	a = flag(a, "gpuspan.unfinished", r.Unfinished)
	s.Attributes = flag(a, "gpuspan.incomplete", r.Incomplete)
	return b.events(s, r)
}

// events adds r's marks to s, and returns those that did not fit.
func (b *Builder) events(s *exporter.Span, r *correlate.Range) []correlate.Mark {
	b.marks = b.marks[:0]
	const framing = 32
	size := 0
	for i := range r.Marks {
		if size > maxEventBytes {
			return r.Marks[i:]
		}
		m, from := &r.Marks[i], len(b.marks)
		s.Weight++
		if m.Link != (correlate.Ref{}) {
			s.Links = append(s.Links, link(m.Link))
			size += framing
			continue
		}
		if m.Thread != r.Thread {
			b.marks = threadAttributes(b.marks, m.Thread)
		}
		b.marks = b.annotation(b.marks, &m.Annotation)
		e := exporter.Event{Name: naming.Range(m.Message), Time: m.Time + b.trace.Epoch, Attributes: b.marks[from:]}
		s.Events = append(s.Events, e)
		size += len(e.Name) + len(e.Attributes) + framing
	}
	return nil
}

func threadAttributes(a exporter.Attributes, t *correlate.Thread) exporter.Attributes {
	return optional(a.Int("thread.id", int64(t.ID)), "thread.name", t.Name)
}

func (b *Builder) annotation(a exporter.Attributes, from *cupti.Annotation) exporter.Attributes {
	a = optional(a, "nvtx.domain", from.Domain)
	if from.Category != 0 {
		if name := b.trace.Process.CategoryName(from); name != "" {
			a = a.String("nvtx.category", name)
		} else {
			a = a.Int("nvtx.category", int64(from.Category))
		}
	}
	if from.HasColor {
		color := [7]byte{'#'}
		for i := range 6 {
			color[6-i] = "0123456789ABCDEF"[from.Color>>(4*i)&0xF]
		}
		a = a.String("nvtx.color", string(color[:]))
	}
	switch p := from.Payload; {
	case p.Type == cupti.PayloadFloat:
		a = a.Float("nvtx.payload", math.Float64frombits(p.Bits))
	case p.Type == cupti.PayloadUint && p.Bits > math.MaxInt64: // OTLP's integers are signed
		a = a.String("nvtx.payload", strconv.FormatUint(p.Bits, 10))
	case p.Type != cupti.PayloadNone:
		a = a.Int("nvtx.payload", int64(p.Bits))
	}
	return flag(a, "gpuspan.truncated", from.Truncated)
}

// processAttributes follows OpenTelemetry's conventions for command-line programs.
func processAttributes(a exporter.Attributes, p *correlate.Process) (_ exporter.Attributes, failure string) {
	a = a.String("process.executable.name", p.Executable).Int("process.pid", int64(p.PID))
	if p.Exit.Known {
		a = a.Int("process.exit.code", int64(p.Exit.Code))
	}
	if signal := syscall.Signal(p.Exit.Signal); signal != 0 {
		name := unix.SignalName(signal)
		if name == "" {
			name = signal.String()
		}
		a, failure = a.String("error.type", name), "killed by "+name
	} else if p.Exit.Code != 0 {
		a, failure = a.String("error.type", "_OTHER"), fmt.Sprintf("exit status %d", p.Exit.Code)
	}

	l := &p.Ledger
	a = a.Int("gpuspan.ranges", int64(l.Ranges)).Int("gpuspan.marks", int64(l.Marks)).Int("gpuspan.gpu.ops", int64(l.Work))
	a = a.Int("gpuspan.lost", int64(l.TotalLost()))
	for reason, n := range l.Lost {
		if n > 0 {
			a = a.Int("gpuspan.lost."+ledger.Reason(reason).Key(), int64(n))
		}
	}
	return a, failure
}
