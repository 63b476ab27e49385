package recording

import (
	"reflect"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/job"
)

// types has one event of each type, at the index that is its tag in a file.
// Tags are part of the format: add to the end.
var types = [...]cupti.Event{
	1: &job.Start{}, &job.End{}, &cupti.Clock{}, &cupti.ProcessStart{}, &cupti.ProcessEnd{},
	6: &cupti.ThreadStart{}, &cupti.ThreadEnd{}, &cupti.Push{}, &cupti.Pop{}, &cupti.RangeStart{},
	11: &cupti.RangeEnd{}, &cupti.DomainEnd{}, &cupti.Mark{}, &cupti.Name{}, &cupti.Device{},
	16: &cupti.Call{}, &cupti.Return{}, &cupti.Work{}, &cupti.Watermark{}, &cupti.Gap{},
	21: &cupti.Loss{}, &cupti.Notice{}, &cupti.Failure{}, &cupti.Compile{}, &cupti.Graph{},
	26: &cupti.Switch{}, &cupti.Detach{},
	firstSizedTag: &cupti.Deferred{}, &job.LiveGraph{},
}

// From this tag on, all of an event but its header is a sized part.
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

// event codes e without its tag and its later fields, which it clears when reading.
// What it codes for a released tag never changes. It skips the content of an unknownEvent.
func (c *coder) event(event cupti.Event) {
	h := event.Head()
	follow(c, &h.Process, &c.header.Process)
	follow(c, &h.Thread, &c.header.Thread)
	c.time(&h.Time, c.header.Time)
	c.header.Time = h.Time
	switch e := event.(type) {
	case *cupti.Push:
		c.annotation(&e.Annotation)
		number(c, &e.Depth)
		c.context(&e.Context)
	case *cupti.Pop:
		c.text(&e.Domain)
		number(c, &e.Depth)
		c.text(&e.Fields)
		c.flags(&e.Lost)
		if c.reading {
			e.Message, e.Truncated = "", false
		}
	case *cupti.RangeStart:
		c.annotation(&e.Annotation)
		follow(c, &e.ID, &c.rangeID)
		c.context(&e.Context)
		c.flags(&e.Roams)
	case *cupti.RangeEnd:
		delta(c, &e.ID, c.rangeID)
		c.text(&e.Fields)
		if c.reading {
			e.Message, e.Truncated = "", false
		}
	case *cupti.Mark:
		c.annotation(&e.Annotation)
	case *cupti.Call:
		follow(c, &e.Correlation, &c.correlation)
		number(c, &e.Op)
		number(c, &e.Graph)
		c.target(e)
	case *cupti.Return:
		delta(c, &e.Correlation, c.correlation)
		number(c, &e.Result)
		c.flags(&e.Loaded)
		list(c, &e.ParamSizes, number)
	case *cupti.Work:
		c.ran(e)
	case *cupti.Watermark:
		c.time(&e.GPU, e.Time)
	default:
		c.rare(event)
	}
}

func (c *coder) rare(event cupti.Event) {
	switch e := event.(type) {
	case *job.Start:
		c.start(e)
	case *job.End:
		c.flags(&e.Exit.Known, &e.Exit.Stopped)
		number(c, &e.Exit.Code)
		number(c, &e.Exit.Signal)
	case *cupti.Clock:
		number(c, &e.Unix)
	case *cupti.ProcessStart:
		number(c, &e.PID)
		c.text(&e.Executable)
		list(c, &e.Variables, (*coder).text)
	case *cupti.ThreadStart:
		c.text(&e.Name)
	case *cupti.DomainEnd:
		c.text(&e.Domain)
	case *cupti.Name:
		number(c, &e.Of)
		number(c, &e.ID)
		c.text(&e.Domain)
		c.text(&e.Text)
	case *cupti.Device:
		number(c, &e.Index)
		c.text(&e.UUID)
		c.text(&e.Model)
	case *cupti.Switch:
		c.flags(&e.GPU, &e.On)
	case *cupti.Gap:
		c.flags(&e.LostEnd)
	case *cupti.Loss:
		number(c, &e.Reason)
		number(c, &e.Count)
	case *cupti.Notice:
		c.text(&e.Text)
		c.flags(&e.Warning)
	case *cupti.Failure:
		c.text(&e.Function)
		c.text(&e.Error)
		number(c, &e.Bytes)
	case *cupti.Compile:
		c.time(&e.Start, e.Time)
		c.time(&e.End, e.Start)
		delta(c, &e.Correlation, c.correlation)
	case *cupti.Graph:
		number(c, &e.Change)
		number(c, &e.ID)
		follow(c, &e.Node, &c.work.Node)
		number(c, &e.From)
	case *cupti.Deferred:
		c.sized(func() { c.deferred(e) })
	case *job.LiveGraph:
		c.sized(func() { c.liveGraph(e) })
	case *unknownEvent:
		c.sized(nil)
	}
}

// An unknownEvent stands for one whose tag is a later release's.
type unknownEvent struct{ cupti.Header }

func (c *coder) deferred(e *cupti.Deferred) {
	c.annotation(&e.Annotation)
	c.time(&e.Start, e.Time)
	c.time(&e.End, e.Start)
	c.flags(&e.Mark)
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

func (c *coder) start(e *job.Start) {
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

func (c *coder) annotation(a *cupti.Annotation) {
	c.text(&a.Message)
	c.text(&a.Domain)
	number(c, &a.Category)
	number(c, &a.Color)
	c.flags(&a.HasColor, &a.Truncated)
	number(c, &a.Payload.Type)
	number(c, &a.Payload.Bits)
	c.text(&a.Fields)
}

func (c *coder) context(s *cupti.SpanContext) {
	present := *s != cupti.SpanContext{}
	if c.flags(&present, &s.Sampled); present {
		c.fixed(s.TraceID[:])
		c.fixed(s.SpanID[:])
		c.fixed(s.Parent[:])
		c.text(&s.State)
	} else if c.reading {
		*s = cupti.SpanContext{}
	}
}

func (c *coder) target(e *cupti.Call) {
	present := e.Context != 0 || e.Stream != 0 || e.Kernel != ""
	if c.flags(&e.Capturing, &e.Synchronous, &present); present {
		number(c, &e.Context)
		number(c, &e.Stream)
		c.text(&e.Kernel)
	} else if c.reading {
		e.Context, e.Stream, e.Kernel = 0, 0, ""
	}
}

func (c *coder) ran(e *cupti.Work) {
	c.time(&e.Start, c.work.End)
	c.time(&e.End, e.Start)
	c.work.End = e.End
	follow(c, &e.Correlation, &c.work.Correlation)
	number(c, &e.Device)
	number(c, &e.Context)
	number(c, &e.Stream)
	if number(c, &e.Graph); e.Graph != 0 {
		follow(c, &e.Node, &c.work.Node)
	} else if c.reading {
		e.Node = 0
	}
	if number(c, &e.Op); c.reading {
		e.Kernel, e.Bytes, e.Copy, e.Batch, e.Migration = cupti.Kernel{}, 0, cupti.Copy{}, 0, 0
	}
	if e.Op == cupti.OpKernel {
		shared(c, kernelDictionary, &c.kernels, &e.Kernel, (*coder).kernel)
		return
	}
	number(c, &e.Bytes)
	number(c, &e.Copy.Kind)
	number(c, &e.Copy.Source)
	number(c, &e.Copy.Destination)
}

func (c *coder) kernel(k *cupti.Kernel) {
	c.text(&k.Name)
	for i := range 3 {
		number(c, &k.Grid[i])
		number(c, &k.Block[i])
	}
	number(c, &k.Registers)
	number(c, &k.SharedMemory)
}
