package eventtest

import "github.com/gpuspan/gpuspan/cupti/event"

// Allocate adds an allocation at the stream's current stack.
func (s *Stream) Allocate(kind event.MemoryKind, address, bytes uint64) {
	s.Emit(&event.Memory{Change: event.MemoryAllocated, Kind: kind, Address: address, Bytes: bytes, Stack: s.Stack})
}

// Free adds a free.
func (s *Stream) Free(kind event.MemoryKind, address uint64) {
	s.Emit(&event.Memory{Change: event.MemoryFreed, Kind: kind, Address: address})
}
