package event

// Memory reports a change to the memory that a process holds through CUDA. Unlike a [Call], it also comes
// while capture is off, except for the kinds [PooledMemory] and [TensorMemory].
type Memory struct {
	Header
	Change  MemoryChange
	Kind    MemoryKind // 0 if a free does not say what it frees, or if a MemoryMissed is of all kinds
	Device  uint32
	Context uint32 // stands for the context that the memory ends with, or is 0; it is not [Work.Context]
	Address uint64 // or the handle of an array; 0 for virtual memory that is being created or released
	Bytes   uint64
	Handle  uint64 // of virtual memory or of a pool; else 0
	// Free is what the device had free at a MemoryRefused, and Total its size. Both are 0 if they are unknown.
	Free, Total uint64
	Stack       *Stack // nil if none was taken, as when the Call around the event has it
}

// MemoryChange says what a [Memory] event reports.
type MemoryChange uint8

// The changes.
const (
	MemoryAllocated    MemoryChange = iota + 1
	MemoryFreed                     // the program is about to free Address, or to release Handle
	MemoryKept                      // the thread's latest MemoryFreed has failed
	MemoryMapped                    // Handle is now mapped at Address, which keeps its memory alive
	MemoryUnmapped                  // all the mappings in Bytes from Address are gone
	MemoryRetained                  // Handle is one more reference to the memory that is mapped at Address
	MemoryPool                      // the pool Handle gives memory of this Kind on this Device
	MemoryContextEnded              // all the memory of Context is gone
	MemoryRefused                   // an allocation of Bytes found no memory
	MemoryMissed                    // some earlier changes to this Kind were not reported
)

// MemoryKind says how memory was allocated.
type MemoryKind uint8

// The kinds of memory.
const (
	DeviceMemory     MemoryKind = iota + 1 // as by cudaMalloc or cuMemCreate, or an array
	PinnedMemory                           // on the host: allocated or registered
	ManagedMemory                          // moves between the host and the devices
	PooledMemory                           // on a device, in the order of a stream
	PooledHostMemory                       // only in a MemoryPool
	GraphMemory                            // a node of a graph will allocate it, whenever the graph runs
	TensorMemory                           // PyTorch has handed it out, from memory of another kind
)
