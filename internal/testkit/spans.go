package testkit

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Span is a received span, in a form that is easy to assert on.
type Span struct {
	Trace, ID, ParentID string // in hex
	TraceState          string
	Name                string // of a fold, without the prefix
	Folded              bool   // the name had a fold's prefix
	Start, End          int64
	Attrs, Resource     map[string]any
	Events              []*Span  // with only Name, Start and Attrs
	Links               []string // trace/span
	Error               string
	Repeated            []string // the attribute keys that it, or one of its events, has twice

	Parent   *Span
	Children Spans
}

// Spans are in order of their starts.
type Spans []*Span

// Decode returns the spans in messages, linked.
func Decode(messages []*tracepb.ResourceSpans) (spans Spans) {
	for _, rs := range messages {
		resource := attributes(rs.Resource.GetAttributes())
		for _, ss := range rs.ScopeSpans {
			for _, m := range ss.Spans {
				s := &Span{
					Trace: hex.EncodeToString(m.TraceId), ID: hex.EncodeToString(m.SpanId), ParentID: hex.EncodeToString(m.ParentSpanId),
					TraceState: m.TraceState, Name: m.Name, Start: int64(m.StartTimeUnixNano), End: int64(m.EndTimeUnixNano),
					Attrs: attributes(m.Attributes), Resource: resource, Error: m.Status.GetMessage(), Repeated: repeated(m.Attributes),
				}
				for _, e := range m.Events {
					s.Repeated = append(s.Repeated, repeated(e.Attributes)...)
					s.Events = append(s.Events, &Span{Name: e.Name, Start: int64(e.TimeUnixNano), Attrs: attributes(e.Attributes)})
				}
				for _, l := range m.Links {
					s.Links = append(s.Links, hex.EncodeToString(l.TraceId)+"/"+hex.EncodeToString(l.SpanId))
				}
				spans = append(spans, s)
			}
		}
	}
	return spans.Link()
}

// Link sorts spans, and sets their Parent, Children and Folded.
func (spans Spans) Link() Spans {
	byRef := map[string]*Span{}
	for _, s := range spans {
		byRef[s.Ref()] = s
		if !s.Folded {
			s.Name, s.Folded = strings.CutPrefix(s.Name, "folded: ")
		}
	}
	slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		s.Parent = byRef[s.Trace+"/"+s.ParentID]
		if s.Parent != nil {
			s.Parent.Children = append(s.Parent.Children, s)
		}
	}
	return spans
}

func attributes(list []*commonpb.KeyValue) map[string]any {
	m := map[string]any{}
	for _, kv := range list {
		m[kv.Key] = value(kv.Value)
	}
	return m
}

func repeated(list []*commonpb.KeyValue) (keys []string) {
	for i, kv := range list {
		if slices.ContainsFunc(list[:i], func(earlier *commonpb.KeyValue) bool { return earlier.Key == kv.Key }) {
			keys = append(keys, kv.Key)
		}
	}
	return keys
}

func value(v *commonpb.AnyValue) any {
	switch v := v.Value.(type) {
	case *commonpb.AnyValue_StringValue:
		return v.StringValue
	case *commonpb.AnyValue_IntValue:
		return int(v.IntValue)
	case *commonpb.AnyValue_DoubleValue:
		return v.DoubleValue
	case *commonpb.AnyValue_BoolValue:
		return v.BoolValue
	case *commonpb.AnyValue_ArrayValue:
		var list []any
		for _, element := range v.ArrayValue.Values {
			list = append(list, value(element))
		}
		return list
	}
	return nil
}

// Ref returns what a link to s holds.
func (s *Span) Ref() string { return s.Trace + "/" + s.ID }

// Kind returns the gpuspan.kind attribute.
func (s *Span) Kind() string {
	kind, _ := s.Attrs["gpuspan.kind"].(string)
	return kind
}

// Int returns an integer attribute, or 0.
func (s *Span) Int(key string) int {
	n, _ := s.Attrs[key].(int)
	return n
}

// Tree writes s as name[events](children). A window's name is in angle brackets. ? follows an
// inferred parent's child, ! an unfinished range, and × a fold with its count. It leaves out a step's overview,
// idle time and findings, which depend on timing.
func (s *Span) Tree() string {
	text := s.Name
	if s.Kind() == "window" {
		text = "<" + text + ">"
	}
	for _, flag := range [][2]string{{"gpuspan.parent.inferred", "?"}, {"gpuspan.unfinished", "!"}} {
		if s.Attrs[flag[0]] == true {
			text += flag[1]
		}
	}
	n := s.Int("gpuspan.fold.count")
	if n > 0 {
		text += "×" + strconv.Itoa(n)
	}
	events := Spans(s.Events).Where(func(e *Span) bool { return !strings.HasPrefix(e.Name, "finding: ") })
	if len(events) > 0 {
		text += "[" + events.join() + "]"
	}
	children := s.Children.Where(func(c *Span) bool {
		return c.Attrs["gpuspan.idle.cause"] == nil && (c.Kind() != "group" || c.Name != "overview")
	})
	if len(children) > 0 {
		text += "(" + children.join() + ")"
	}
	return text
}

func (spans Spans) join() string {
	trees := make([]string, len(spans))
	for i, s := range spans {
		trees[i] = s.Tree()
	}
	return strings.Join(trees, " ")
}

// Where returns the spans that match.
func (spans Spans) Where(match func(*Span) bool) Spans {
	return slices.DeleteFunc(slices.Clone(spans), func(s *Span) bool { return !match(s) })
}

// WithoutStalls returns copies of the spans, without what differs from run to run: the waits and loads, and a
// step's idle gaps and groups. It also leaves out each window that held nothing else.
func (spans Spans) WithoutStalls() (kept Spans) {
	stall := func(s *Span) bool {
		return slices.Contains([]string{"sync", "alloc", "compile", "idle", "group"}, s.Kind())
	}
	for _, s := range spans {
		if !stall(s) && (s.Kind() != "window" || len(s.Events) > 0 || len(s.Children.Where(stall)) < len(s.Children)) {
			c := *s
			c.Children = nil
			for p := s.Parent; p != nil && p.Kind() == "group"; p = p.Parent {
				c.ParentID = p.ParentID
			}
			kept = append(kept, &c)
		}
	}
	return kept.Link()
}

// Below returns s's descendants.
func (s *Span) Below() (spans Spans) {
	for _, child := range s.Children {
		spans = append(append(spans, child), child.Below()...)
	}
	return spans
}

// Count returns how many spans these stand for, folded or not.
func (spans Spans) Count() (n int) {
	for _, s := range spans {
		n += max(s.Int("gpuspan.fold.count"), 1)
	}
	return n
}

// Sum adds up an integer attribute.
func (spans Spans) Sum(key string) (n int) {
	for _, s := range spans {
		n += s.Int(key)
	}
	return n
}

// Named returns the spans with a name.
func (spans Spans) Named(name string) Spans {
	return spans.Where(func(s *Span) bool { return s.Name == name })
}

// ByMessage returns copies of the spans in which each range that lost numbers from its name has them back.
func (spans Spans) ByMessage() (copies Spans) {
	for _, s := range spans {
		c := *s
		c.Children = nil
		message, _ := s.Attrs["nvtx.message"].(string)
		if message != "" && s.Name == new(naming.Patterns).Of(naming.Label{Name: message}) {
			c.Name = message
		}
		copies = append(copies, &c)
	}
	return copies.Link()
}

// OfKind returns the spans with a gpuspan.kind.
func (spans Spans) OfKind(kind string) Spans {
	return spans.Where(func(s *Span) bool { return s.Kind() == kind })
}

// One returns the only span with a name.
func (spans Spans) One(t testing.TB, name string) *Span {
	t.Helper()
	named := spans.Named(name)
	if len(named) != 1 {
		t.Fatalf("%d spans are named %.80q, want 1", len(named), name)
	}
	return named[0]
}

// Forest writes every tree but those of processes.
func (spans Spans) Forest() string {
	return spans.Where(func(s *Span) bool { return s.Parent == nil && s.Kind() != "process" }).join()
}

// WantForest checks what Forest gives.
func (spans Spans) WantForest(t testing.TB, want string) {
	t.Helper()
	got := spans.Forest()
	if got != want {
		t.Errorf("\ngot  %.2000s\nwant %.2000s", got, want)
	}
}

// Want checks attributes. A nil value means that the attribute must be absent.
func (s *Span) Want(t testing.TB, attrs map[string]any) {
	t.Helper()
	for key, want := range attrs {
		got := s.Attrs[key]
		list, isList := want.([]any)
		gotList, _ := got.([]any)
		if isList && !slices.Equal(list, gotList) || !isList && got != want {
			t.Errorf("%.80s: %s is %#v, want %#v", s.Name, key, got, want)
		}
	}
}

// Check verifies what holds for the spans of every whole run. callers are the refs of the spans
// outside it that may be parents or be linked to.
func (spans Spans) Check(t testing.TB, callers ...string) {
	t.Helper()
	known := map[string]bool{}
	for _, ref := range callers {
		known[ref] = true
	}
	for _, s := range spans {
		if known[s.Ref()] {
			t.Errorf("%s repeats an id", s.Name)
		}
		known[s.Ref()] = true
	}
	for _, s := range spans {
		p := s.Parent
		switch {
		case s.Repeated != nil:
			t.Errorf("%s repeats the keys %q", s.Name, s.Repeated)
		case s.Folded != (s.Attrs["gpuspan.fold.sum_ns"] != nil):
			t.Errorf("the name of %s does not say whether it is a fold", s.Name)
		case s.End <= s.Start:
			t.Errorf("%s has no length", s.Name)
		case s.ParentID != "" && !known[s.Trace+"/"+s.ParentID]:
			t.Errorf("%s is an orphan", s.Name)
		case s.Int("cuda.launch.delay_ns") < 0:
			t.Errorf("%s starts %d ns before its launch", s.Name, -s.Int("cuda.launch.delay_ns"))
		case p != nil && (p.Kind() == "step" || p.Kind() == "rank" || p.Kind() == "group"): // these have times on the GPU, and the host runs ahead
		case p != nil && (s.Kind() == "range" || p.Kind() == "graph" || p.Attrs["gpuspan.replayed"] != nil) && p.Kind() != "process" && p.Kind() != "" && (s.Start < p.Start || s.End > p.End+1):
			t.Errorf("%s is not inside its parent %s", s.Name, p.Name)
		}
		if delay, launched := s.Attrs["cuda.launch.delay_ns"].(int); launched && p != nil && p.Kind() == "range" && p.Attrs["gpuspan.replayed"] == nil {
			at := s.Start - int64(delay)
			if at < p.Start || at > p.End {
				t.Errorf("%s was not launched while its parent %s was open", s.Name, p.Name)
			}
		}
		for _, link := range s.Links {
			if !known[link] {
				t.Errorf("%s links to a span that was not exported", s.Name)
			}
		}
	}
}
