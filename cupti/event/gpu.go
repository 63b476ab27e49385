package event

// Device describes a GPU in the terms that its driver uses.
type Device struct {
	Header
	Index uint32 // as the process numbers its visible devices
	UUID  string // as nvidia-smi writes it
	Model string

	Limits Limits // all 0 if they are unknown
}

// Limits says how many kernels' threads a GPU can run at once.
type Limits struct {
	Major, Minor uint32 // the compute capability
	SMs          uint32 // streaming multiprocessors

	// These are the most that one SM holds. Shared memory is in bytes.
	Threads, Blocks, Registers, SharedMemory uint32
	ReservedSharedMemory                     uint32 // what the driver adds to each block's shared memory
}

// Op is a kind of GPU work, or of call into the driver.
type Op uint8

// The first four are both kinds of GPU work and the calls that launch it. The launch of a graph gives a
// [Work] for each node, or one of OpGraph if graphs are traced whole. The other values are only kinds of call.
const (
	OpKernel Op = iota + 1
	OpMemcpy
	OpMemset
	OpGraph
	OpStreamSync
	OpEventSync
	OpDeviceSync
	OpFree   // frees memory, which waits for the device
	OpLoad   // loads a module or a library
	OpLink   // links code, which compiles it
	OpLookup // looks up a function, which loads its module the first time
	OpAlloc  // allocates, pins or maps memory, other than in the order of a stream
)

// Call reports that a thread entered the driver. It precedes any [Work] that it launches.
type Call struct {
	Header
	Correlation uint32 // ties the call to its Return and its Work; it wraps around
	Op          Op
	Graph       uint64 // tells apart the graphs that exist at one time
	Capturing   bool   // a stream was being captured into a graph, so perhaps nothing will run
	Synchronous bool   // the call waits for its work: a blocking copy, if the host is involved, or a launch under CUDA_LAUNCH_BLOCKING

	// Context and Stream say where the call launches a kernel or a graph, or what it waits for.
	Context uint32
	Stream  uint32 // as in [Work]; or 0 for the default stream; or NoStream; or a larger value for a stream whose number is unknown
	Kernel  string // the mangled name of the kernel that is launched

	Stack *Stack // nil if none was taken
	// ByChance says that the launch was picked at random to have its Stack taken. Such launches are a fair
	// sample of those that have no Stack, and the others that have one are not.
	ByChance bool
}

// NoStream is the Stream of a [Call] that has no stream, or whose stream gpuspan does not read.
const NoStream = 1 << 31

// Return reports that a [Call] returned.
type Return struct {
	Header
	Correlation uint32
	Result      uint32 // a CUresult; 0 is success
	Loaded      bool   // the call loaded a module, as the first launch of a kernel may
	// ParamSizes holds the size of each of the kernel's parameters. The slice may be kept, but not changed.
	// It is nil unless the Listener was asked for these sizes.
	ParamSizes []uint32
}

// Failure reports that a launch, copy, wait, load or allocation failed. It precedes the [Return],
// if there is one.
type Failure struct {
	Header
	Function string // the driver's function, such as cuMemAlloc
	Error    string // such as CUDA_ERROR_OUT_OF_MEMORY
	Bytes    uint64 // the size that an allocation asked for
	Stack    *Stack // nil if none was taken
}

// String names the function and the error.
func (f *Failure) String() string { return f.Function + ": " + f.Error }

// Compile reports that the driver compiled code for the GPU. Like [Work], it is delivered some time after it happened.
type Compile struct {
	Header
	Start, End  int64
	Correlation uint32 // the Correlation of the Call that caused it, if there was one
}

// Graph reports a change to a CUDA graph. An executable graph has an ID of its own, and its nodes are
// copies of those in the graph that it was instantiated from.
type Graph struct {
	Header
	Change     GraphChange
	ID         uint32
	Node, From uint64
}

// GraphChange says what happened to a [Graph].
type GraphChange uint8

// The changes to a [Graph].
const (
	GraphCreated   GraphChange = iota + 1
	GraphNodeAdded             // Node is new or, if From is not 0, a copy of that node
	GraphUpdated               // the graph took the parameters of the graph From; an ID of 0 means an unknown graph
	GraphDestroyed             // the graph's Work may still be delivered after this
)

// Work is one kernel, copy, memset or whole graph that a GPU ran. Its header tells when CUPTI delivered it.
type Work struct {
	Header
	Start, End      int64  // both 0 if CUPTI had no valid times for it
	Correlation     uint32 // the Correlation of the Call that caused it, if there was one
	Device          uint32
	Context, Stream uint32 // as CUPTI numbers them
	Graph           uint32 // the executable graph that the work is part of, or 0
	Node            uint64 // the work's node in that graph
	Op              Op
	Copy            Copy      // set for OpMemcpy
	Bytes           uint64    // set for OpMemcpy and OpMemset
	Kernel          Kernel    // set for OpKernel
	Batch           uint32    // how many copies an OpMemcpy stands for, if the driver ran several as one; else 0
	Migration       Migration // why the driver moved managed memory, in an OpMemcpy that has no Call and no stream; else 0
}

// Migration says why the driver moved pages of managed memory.
type Migration uint8

// The causes of a [Migration].
const (
	MigratedOnRequest Migration = iota + 1 // the program asked for a prefetch
	MigratedOnFault                        // a processor touched the pages, or pages near them
	MigratedByDriver                       // to make room, or for any other reason
)

// Kernel is a kernel and the shape of its launch. It is comparable.
type Kernel struct {
	Name         string // mangled
	Grid, Block  [3]uint32
	Registers    uint32 // per thread
	SharedMemory uint32 // bytes per block, static and dynamic

	// Carveout is the bytes of each SM that served as shared memory. It is 0 unless the kernel has a preference
	// for how an SM's memory is divided between shared memory and cache.
	Carveout uint32
	// LocalMemory is the bytes of local memory per thread. It is 0 if that is unknown.
	LocalMemory uint32
}

// Copy describes a memory copy in CUPTI's terms.
type Copy struct {
	Kind                uint8 // a CUpti_ActivityMemcpyKind: 1 is host to device, 2 the reverse, 8 within a device, 10 to a peer; or 255 for decompression
	Source, Destination uint8 // each a CUpti_ActivityMemoryKind: 1 is pageable, 2 pinned, 3 on a device, 5 managed
}
