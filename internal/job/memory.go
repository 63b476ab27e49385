package job

import "github.com/gpuspan/gpuspan/cupti/event"

// LiveMemory lists the memory that a process holds. Each part of a rotated recording begins with one for
// every process that has any, since the events that allocated the memory may be deleted.
type LiveMemory struct {
	event.Header
	Changes []MemoryChange // applied in order to a process that holds nothing, these give the memory that it holds
}

// A MemoryChange is one of the changes of a [LiveMemory].
type MemoryChange struct {
	event.Memory
	Range string // the name of the range around an allocation
}
