package recording

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// A field that was added to an event after its release is written after the event, unless its value is
// zero. It consists of fieldTag, the field's number, and a sized part.
const fieldTag = 0

// These are the numbers of the added fields. They are part of the format, so add a new one only at the end.
const (
	endMessageField = iota + 1
	endTruncatedField
	batchField
	migrationField
	stackField
	byChanceField
	nodeStacksField
	_ // unused
	limitsField
	kernelMemoryField
	reservedField
	hangAfterField
)

// laterFields codes the fields that e's type has gained since it got its tag.
func (c *coder) laterFields(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Pop:
		c.endFields(&e.Message, &e.Truncated)
	case *event.RangeEnd:
		c.endFields(&e.Message, &e.Truncated)
	case *event.Work:
		field(c, batchField, &e.Batch, number)
		field(c, migrationField, &e.Migration, number)
		if c.reading || hasMemory(&e.Kernel) {
			field(c, kernelMemoryField, &e.Kernel, (*coder).kernelMemory)
		}
	case *job.Start:
		field(c, hangAfterField, &e.HangAfter, number)
	case *event.Reading:
		field(c, reservedField, &e.MemoryReserved, number)
	case *event.Device:
		field(c, limitsField, &e.Limits, (*coder).limits)
	case *event.Call:
		c.laterStack(&e.Stack)
		if c.reading || e.ByChance {
			field(c, byChanceField, &e.ByChance, (*coder).flag)
		}
	case *event.Push:
		c.laterStack(&e.Stack)
	case *event.RangeStart:
		c.laterStack(&e.Stack)
	case *event.Mark:
		c.laterStack(&e.Stack)
	case *event.Failure:
		c.laterStack(&e.Stack)
	case *job.LiveGraph:
		present := !c.reading && slices.ContainsFunc(e.Nodes, func(n job.GraphNode) bool { return n.Stack != nil })
		field(c, nodeStacksField, &present, func(c *coder, _ *bool) {
			for i := 0; i < len(e.Nodes) && !c.failed(); i++ {
				c.stack(&e.Nodes[i].Stack)
			}
		})
	}
}

func hasMemory(k *event.Kernel) bool { return k.Carveout != 0 || k.LocalMemory != 0 }

// kernelMemory codes the fields of a kernel that its entry in the dictionary lacks.
func (c *coder) kernelMemory(k *event.Kernel) {
	number(c, &k.Carveout)
	number(c, &k.LocalMemory)
}

func (c *coder) limits(l *event.Limits) {
	for _, n := range []*uint32{&l.Major, &l.Minor, &l.SMs, &l.Threads, &l.Blocks, &l.Registers, &l.SharedMemory, &l.ReservedSharedMemory} {
		number(c, n)
	}
}

// laterStack codes an event's stack. Most events have none, and writing them then costs no call.
func (c *coder) laterStack(stack **event.Stack) {
	if c.reading || *stack != nil {
		c.stackField(stack)
	}
}

func (c *coder) stackField(stack **event.Stack) { field(c, stackField, stack, (*coder).stack) }

func (c *coder) flag(b *bool) { c.flags(b) }

func (c *coder) endFields(message *string, truncated *bool) {
	field(c, endMessageField, message, (*coder).text)
	field(c, endTruncatedField, truncated, (*coder).flag)
}

// field writes v unless it is zero. When reading, it reads v if that field comes next.
func field[T comparable](c *coder, id uint64, v *T, value func(*coder, *T)) {
	var zero T
	switch {
	case c.reading && c.nextField == id:
		c.nextField = 0
	case !c.reading && *v != zero:
		c.code(fieldTag)
		c.code(id)
	default:
		return
	}
	c.sized(func() { value(c, v) })
}

// atField reports whether a field comes next, and not an event.
func (c *coder) atField() bool {
	rest := c.data.rest()
	return len(rest) > 0 && rest[0] == fieldTag
}

// readFields reads the fields that follow an event, and returns how many it did not know.
func (c *coder) readFields(ev event.Event) (unknown uint64) {
	for c.atField() && !c.failed() {
		c.code(fieldTag)
		c.nextField = c.code(0)
		c.data.failed = c.data.failed || c.nextField == 0
		c.laterFields(ev)
		if c.nextField != 0 {
			c.sized(nil)
			unknown++
		}
	}
	return unknown
}
