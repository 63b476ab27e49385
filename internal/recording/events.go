package recording

import (
	"reflect"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// types holds one event of each type, at the index that is the type's tag in a file.
// Tags are part of the format, so add a new type only at the end.
var types = [...]event.Event{
	1: &job.Start{}, &job.End{}, &event.Clock{}, &event.ProcessStart{}, &event.ProcessEnd{},
	6: &event.ThreadStart{}, &event.ThreadEnd{}, &event.Push{}, &event.Pop{}, &event.RangeStart{},
	11: &event.RangeEnd{}, &event.DomainEnd{}, &event.Mark{}, &event.Name{}, &event.Device{},
	16: &event.Call{}, &event.Return{}, &event.Work{}, &event.Watermark{}, &event.Gap{},
	21: &event.Loss{}, &event.Notice{}, &event.Failure{}, &event.Compile{}, &event.Graph{},
	26: &event.Switch{}, &event.Detach{},
	firstSizedTag: &event.Deferred{}, &job.LiveGraph{}, &event.Sample{},
	31: &job.Saved{}, &job.Stop{}, &job.Pace{},
	34: &event.Reading{}, &event.Counters{},
	36: &event.Memory{}, &job.LiveMemory{},
}

// For firstSizedTag and later tags, everything after the event's header is a sized part.
const firstSizedTag = 28

var tags = func() map[reflect.Type]uint64 {
	tags := map[reflect.Type]uint64{}
	for tag, e := range types {
		if e != nil {
			tags[reflect.TypeOf(e)] = uint64(tag)
		}
	}
	return tags
}()

// event codes an event, without its tag and without the fields that laterFields codes. When reading, it
// clears those fields, and skips the content of an unknownEvent. The bytes for a released tag must never change.
func (c *coder) event(ev event.Event) {
	h := ev.Head()
	follow(c, &h.Process, &c.header.Process)
	follow(c, &h.Thread, &c.header.Thread)
	c.time(&h.Time, c.header.Time)
	c.header.Time = h.Time
	switch e := ev.(type) {
	case *event.Push:
		c.annotation(&e.Annotation)
		number(c, &e.Depth)
		c.context(&e.Context)
		c.clearStack(&e.Stack)
	case *event.Pop:
		c.text(&e.Domain)
		number(c, &e.Depth)
		c.text(&e.Fields)
		c.flags(&e.Lost)
		if c.reading {
			e.Message, e.Truncated = "", false
		}
	case *event.RangeStart:
		c.annotation(&e.Annotation)
		follow(c, &e.ID, &c.rangeID)
		c.context(&e.Context)
		c.flags(&e.Roams)
		c.clearStack(&e.Stack)
	case *event.RangeEnd:
		delta(c, &e.ID, c.rangeID)
		c.text(&e.Fields)
		if c.reading {
			e.Message, e.Truncated = "", false
		}
	case *event.Mark:
		c.annotation(&e.Annotation)
		c.clearStack(&e.Stack)
	case *event.Call:
		follow(c, &e.Correlation, &c.correlation)
		number(c, &e.Op)
		number(c, &e.Graph)
		c.callTarget(e)
		if c.reading {
			e.Stack, e.ByChance = nil, false
		}
	case *event.Return:
		delta(c, &e.Correlation, c.correlation)
		number(c, &e.Result)
		c.flags(&e.Loaded)
		list(c, &e.ParamSizes, number)
	case *event.Work:
		c.workFields(e)
	case *event.Watermark:
		c.time(&e.GPU, e.Time)
	default:
		c.rareEvent(ev)
	}
}

// rareEvent codes the types of event that are not on the hot path.
func (c *coder) rareEvent(ev event.Event) {
	switch e := ev.(type) {
	case *job.Start:
		c.start(e)
	case *job.End:
		c.flags(&e.Exit.Known, &e.Exit.Stopped)
		number(c, &e.Exit.Code)
		number(c, &e.Exit.Signal)
	case *event.Clock:
		number(c, &e.Unix)
	case *event.ProcessStart:
		number(c, &e.PID)
		c.text(&e.Executable)
		list(c, &e.Variables, (*coder).text)
	case *event.ThreadStart:
		c.text(&e.Name)
	case *event.DomainEnd:
		c.text(&e.Domain)
	case *event.Name:
		number(c, &e.Of)
		number(c, &e.ID)
		c.text(&e.Domain)
		c.text(&e.Text)
	case *event.Device:
		number(c, &e.Index)
		c.text(&e.UUID)
		c.text(&e.Model)
		if c.reading {
			e.Limits = event.Limits{}
		}
	case *event.Switch:
		c.flags(&e.GPU, &e.On)
	case *event.Gap:
		c.flags(&e.LostEnd)
	case *event.Loss:
		number(c, &e.Reason)
		number(c, &e.Count)
	case *event.Notice:
		c.text(&e.Text)
		c.flags(&e.Warning)
	case *event.Failure:
		c.text(&e.Function)
		c.text(&e.Error)
		number(c, &e.Bytes)
		c.clearStack(&e.Stack)
	case *event.Compile:
		c.time(&e.Start, e.Time)
		c.time(&e.End, e.Start)
		delta(c, &e.Correlation, c.correlation)
	case *event.Graph:
		number(c, &e.Change)
		number(c, &e.ID)
		follow(c, &e.Node, &c.work.Node)
		number(c, &e.From)
	case *event.Deferred:
		c.sized(func() { c.deferred(e) })
	case *job.LiveGraph:
		c.sized(func() { c.liveGraph(e) })
	case *event.Memory:
		c.sized(func() { c.memory(e) })
	case *job.LiveMemory:
		c.sized(func() { c.liveMemory(e) })
	case *event.Sample:
		c.sized(func() { c.sample(e) })
	case *job.Stop:
		c.sized(func() { c.flags(&e.Stopped) })
	case *job.Saved:
		c.sized(func() {
			number(c, &e.Span)
			c.text(&e.Path)
		})
	case *job.Pace:
		c.sized(func() { c.pace(e) })
	case *event.Reading:
		c.sized(func() { c.deviceReading(e) })
	case *event.Counters:
		c.sized(func() { c.counters(e) })
	case *event.Detach, *event.ProcessEnd, *event.ThreadEnd: // the header is all they have
	case *unknownEvent:
		c.sized(nil)
	}
}

// An unknownEvent stands for an event whose tag was added by a later release.
type unknownEvent struct{ event.Header }

func (c *coder) deferred(e *event.Deferred) {
	c.annotation(&e.Annotation)
	c.time(&e.Start, e.Time)
	c.time(&e.End, e.Start)
	c.flags(&e.Mark)
}

func (c *coder) sample(e *event.Sample) {
	number(c, &e.State)
	c.stack(&e.Stack)
	c.time(&e.Age, 0)
}

func (c *coder) clearStack(stack **event.Stack) {
	if c.reading {
		*stack = nil
	}
}

func (c *coder) liveGraph(e *job.LiveGraph) {
	number(c, &e.ID)
	number(c, &e.Created)
	number(c, &e.Changed)
	number(c, &e.Count)
	list(c, &e.Ranges, func(c *coder, r *job.GraphRange) {
		number(c, &r.Parent)
		c.annotation(&r.Annotation)
	})
	var previous job.GraphNode
	list(c, &e.Nodes, func(c *coder, n *job.GraphNode) {
		delta(c, &n.ID, previous.ID)
		delta(c, &n.Range, previous.Range)
		delta(c, &n.Position, previous.Position)
		list(c, &n.ParamSizes, number)
		previous = *n
	})
}

func (c *coder) pace(e *job.Pace) {
	number(c, &e.Step)
	number(c, &e.Survived)
	list(c, &e.Ranges, func(c *coder, r *job.RepeatedRange) {
		c.text(&r.Pattern)
		number(c, &r.Usual)
	})
}

func (c *coder) start(e *job.Start) {
	if c.reading {
		e.HangAfter = 0
	}
	number(c, &e.Seed[0])
	number(c, &e.Seed[1])
	number(c, &e.PID)
	c.text(&e.Executable)
	c.text(&e.Program)
	c.context(&e.Caller)
	list(c, &e.Variables, (*coder).text)
	list(c, &e.Resource, func(c *coder, a *job.Attribute) {
		c.text(&a.Key)
		c.text(&a.Value)
	})
}

func (c *coder) annotation(a *event.Annotation) {
	c.text(&a.Message)
	c.text(&a.Domain)
	number(c, &a.Category)
	number(c, &a.Color)
	c.flags(&a.HasColor, &a.Truncated)
	number(c, &a.Payload.Type)
	number(c, &a.Payload.Bits)
	c.text(&a.Fields)
}

func (c *coder) context(s *event.SpanContext) {
	present := *s != event.SpanContext{}
	c.flags(&present, &s.Sampled)
	if present {
		c.fixed(s.TraceID[:])
		c.fixed(s.SpanID[:])
		c.fixed(s.Parent[:])
		c.text(&s.State)
	} else if c.reading {
		*s = event.SpanContext{}
	}
}

func (c *coder) callTarget(e *event.Call) {
	present := e.Context != 0 || e.Stream != 0 || e.Kernel != ""
	c.flags(&e.Capturing, &e.Synchronous, &present)
	if present {
		number(c, &e.Context)
		number(c, &e.Stream)
		c.text(&e.Kernel)
	} else if c.reading {
		e.Context, e.Stream, e.Kernel = 0, 0, ""
	}
}

func (c *coder) workFields(e *event.Work) {
	c.time(&e.Start, c.work.End)
	c.time(&e.End, e.Start)
	c.work.End = e.End
	follow(c, &e.Correlation, &c.work.Correlation)
	number(c, &e.Device)
	number(c, &e.Context)
	number(c, &e.Stream)
	number(c, &e.Graph)
	if e.Graph != 0 {
		follow(c, &e.Node, &c.work.Node)
	} else if c.reading {
		e.Node = 0
	}
	number(c, &e.Op)
	if c.reading {
		e.Kernel, e.Bytes, e.Copy, e.Batch, e.Migration = event.Kernel{}, 0, event.Copy{}, 0, 0
	}
	if e.Op == event.OpKernel {
		shared(c, kernelDictionary, &c.kernels, &e.Kernel, (*coder).kernel)
		return
	}
	number(c, &e.Bytes)
	number(c, &e.Copy.Kind)
	number(c, &e.Copy.Source)
	number(c, &e.Copy.Destination)
}

func (c *coder) kernel(k *event.Kernel) {
	c.text(&k.Name)
	for i := range 3 {
		number(c, &k.Grid[i])
		number(c, &k.Block[i])
	}
	number(c, &k.Registers)
	number(c, &k.SharedMemory)
}
