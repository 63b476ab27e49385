package shm

import "github.com/gpuspan/gpuspan/cupti/event"

// decodeMemory delivers a change to the process's memory, and reports whether its record was well formed.
func (d *decoder) decodeMemory(h event.Header, head *RawHead, r *RawMemory) bool {
	if head.Flags < ChangeAllocated || head.Flags > ChangeMissed || head.Arg > StoredAsTensor {
		return false
	}
	m := &d.memory
	*m = event.Memory{
		Header: h, Change: event.MemoryChange(head.Flags), Kind: event.MemoryKind(head.Arg), Device: r.Device, Context: r.Context,
		Address: r.Address, Bytes: r.Bytes, Handle: r.Handle, Stack: d.taken.stack,
	}
	if m.Change == event.MemoryRefused {
		m.Free, m.Total, m.Address, m.Handle = r.Address, r.Handle, 0, 0
	}
	d.handle(m)
	return true
}
