package recording

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

func (c *coder) memory(e *event.Memory) {
	number(c, &e.Change)
	number(c, &e.Kind)
	number(c, &e.Device)
	number(c, &e.Context)
	number(c, &e.Address)
	number(c, &e.Bytes)
	number(c, &e.Handle)
	number(c, &e.Free)
	number(c, &e.Total)
	c.stack(&e.Stack)
}

func (c *coder) liveMemory(e *job.LiveMemory) {
	list(c, &e.Changes, func(c *coder, m *job.MemoryChange) {
		delta(c, &m.Process, e.Process)
		number(c, &m.Thread)
		c.time(&m.Time, e.Time)
		c.memory(&m.Memory)
		c.text(&m.Range)
	})
}
