package spans

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// recordingKey names the file in which the flight recorder has saved the time before a span's trouble.
const recordingKey = "gpuspan.recording"

// Silence returns the span of a silence that has just been found, from the latest progress until then.
// It has an event for each thread. The recording may be empty.
func (b *Builder) Silence(s *model.Silence, recording string) *exporter.Span {
	kind, date := analysis.SilenceKind(s), s.Process.Date
	span := &exporter.Span{
		Resource: b.lookUp(s.Process).host, TraceID: s.Ref.Trace.Bytes(), SpanID: s.Ref.Span.Bytes(), Name: kind,
		Start: date(s.Since), End: date(s.Found), Links: []exporter.Link{link(s.Link)},
	}
	a := exporter.Attributes(nil).String("gpuspan.kind", kind).String("gpuspan.silence.reason", s.Reason.String()).
		String("gpuspan.silence.description", analysis.DescribeSilence(s)).Int("gpuspan.silence.limit_ns", s.Limit)
	if s.IsHang() {
		span.Error = analysis.DescribeSilence(s)
	}
	if s.Launch != nil {
		a = a.String("gpuspan.silence.launch", s.Launch.Name).Int("gpuspan.silence.launches", int64(s.Launches))
		launch := optional(exporter.Attributes(nil).Int("gpuspan.silence.age_ns", s.Found-s.Launch.Since), "gpuspan.silence.ranges", s.Launch.Range)
		if s.Launch.Stack != nil {
			launch = site(launch, s.Launch.Stack).String("code.stacktrace", stackText(s.Launch.Stack))
		}
		span.Events = append(span.Events, exporter.Event{Name: "oldest unfinished launch: " + s.Launch.Name, Time: span.End, Attributes: launch})
	}
	for i := range s.Communicators {
		c := analysis.DescribeCommunicator(&s.Communicators[i])
		last := optional(optional(nil, "gpuspan.silence.entered", c.Entered), "gpuspan.silence.finished", c.Finished)
		if i == 0 {
			a = append(a, last...)
		}
		span.Events = append(span.Events, exporter.Event{Name: "communicator " + c.ID, Time: span.End, Attributes: last})
	}
	textLeft := failureAllowance
	for i := range s.Threads {
		t := &s.Threads[i]
		if i == 0 {
			a = silentThread(a, t, s.Found, &textLeft)
		}
		span.Events = append(span.Events, exporter.Event{
			Name: strings.TrimSpace(fmt.Sprintf("thread %d %s", t.ID, t.Name)), Time: span.End, Attributes: silentThread(nil, t, s.Found, &textLeft),
		})
	}
	if s.MoreThreads > 0 {
		a = a.Int("gpuspan.omitted", int64(s.MoreThreads))
	}
	span.Attributes = optional(a, recordingKey, recording)
	return span
}

// silentThread adds the text of the thread's stack only while some of textLeft remains.
func silentThread(a exporter.Attributes, t *model.SilentThread, now int64, textLeft *int) exporter.Attributes {
	a = optional(a.Int("thread.id", int64(t.ID)), "thread.name", t.Name)
	var ranges []string
	for i, r := range t.Ranges {
		if t.Open > len(t.Ranges) && i == len(t.Ranges)/2 {
			ranges = append(ranges, "("+display.Count(uint64(t.Open-len(t.Ranges)))+" more)")
		}
		ranges = append(ranges, r.Name)
	}
	a = optional(a, "gpuspan.silence.ranges", strings.Join(ranges, " > "))
	if t.Call != nil {
		a = a.String("gpuspan.silence.call", t.Call.Name).Int("gpuspan.silence.age_ns", now-t.Call.Since)
	}
	if t.State != 0 {
		a = a.String("gpuspan.thread.state", t.State.String())
	}
	if t.Stack == nil {
		return a
	}
	a = flag(site(a, t.Stack), "gpuspan.code.after", t.Stale).Int("gpuspan.code.age_ns", now-t.StackTime)
	if *textLeft > 0 {
		text := stackText(t.Stack)
		a, *textLeft = a.String("code.stacktrace", text), *textLeft-len(text)
	}
	return a
}

// Resumption returns the span that says that progress has resumed. It is a child of the silence's span, and covers the rest of the silence.
func (b *Builder) Resumption(s *model.Silence) *exporter.Span {
	return &exporter.Span{
		Resource: b.lookUp(s.Process).host, TraceID: s.Ref.Trace.Bytes(), SpanID: s.Ref.Span.Derive(1).Bytes(), Parent: s.Ref.Span.Bytes(),
		Name: "progress resumed", Start: s.Process.Date(s.Found), End: s.Process.Date(max(s.Until, s.Found+1)),
		Attributes: exporter.Attributes(nil).String("gpuspan.kind", "resumed").Int("gpuspan.silence.duration_ns", s.Duration()),
	}
}
