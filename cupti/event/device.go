package event

// Reading is the state of a whole GPU, as NVML gives it. It covers every process on the GPU, so its header
// names none. A number that the GPU does not report is -1. The Listener does not deliver readings; the agent adds them.
type Reading struct {
	Header
	UUID string // as in [Device]

	MemoryUsed, MemoryTotal int64 // in bytes; memory that the driver reserves does not count as used
	MemoryReserved          int64 // the bytes that the driver reserves, which are not free either
	// Users lists the processes that have a context on the GPU, as far as the driver shows them. It may be kept, but not changed.
	Users []User
	// Others is how many of the Users are certainly not traced in this run.
	Others uint32

	Utilization                      float32 // the share of the driver's latest period in which any kernel ran
	Watts, PowerLimit, Celsius       float32
	SMClock, MaxSMClock, MemoryClock int64 // in MHz
	Throttle                         Throttle
	DRAMPeak                         int64 // the most bytes a second that the memory can move at this clock

	// The rest are means from Since to Time. They need a GPU of the Hopper generation or later.
	Since                      int64
	SMActive                   float32 // the share of time in which an SM had a warp, averaged over the SMs
	Occupancy                  float32 // the warps on the SMs, as a share of the most that they hold
	TensorActive               float32 // the share of time in which the tensor cores worked
	DRAMThroughput             float32 // the traffic of the GPU's memory, as a share of its peak
	PCIeSent, PCIeReceived     int64   // in bytes a second
	NVLinkSent, NVLinkReceived int64   // likewise
}

// A User is a process that has a context on a GPU.
type User struct {
	// Process is the traced process that this is, as in [Header]. It is 0 if the user is not traced, and also
	// if that cannot be told: in a container, the driver may give the host's pids.
	Process uint32
	PID     int   // as in [ProcessStart] if Process is not 0, and else as the driver gives it
	Memory  int64 // the bytes of the GPU's memory that it holds, or -1
}

// Throttle is a set of reasons for which a GPU's clocks are below their maximum. The values are NVML's.
type Throttle uint64

// The reasons in a [Throttle] that slow a busy GPU.
const (
	ThrottleClockSetting    Throttle = 0x2  // an administrator has set the clocks
	ThrottlePowerCap        Throttle = 0x4  // the driver keeps the GPU to its power limit
	ThrottleHardware        Throttle = 0x8  // the hardware has cut the clocks, for heat or for power
	ThrottleSyncBoost       Throttle = 0x10 // the GPU keeps pace with a slower one in its group
	ThrottleThermal         Throttle = 0x20 // the driver keeps the GPU or its memory from overheating
	ThrottleHardwareThermal Throttle = 0x40 // the hardware has cut the clocks for heat
	ThrottlePowerBrake      Throttle = 0x80 // the power supply has told the hardware to cut the clocks
)

// Counters holds consecutive samples of a whole GPU's hardware counters. Its header names no process. The agent
// adds these events with --counters, ahead of the [Work] that ran during them.
type Counters struct {
	Header
	UUID    string // as in [Device]
	Samples []CounterSample
}

// A CounterSample holds means from Start to End. They are those of a [Reading], in thousandths.
type CounterSample struct {
	Start, End                             int64
	SMActive, TensorActive, DRAMThroughput uint32
	// SMIssue is the instructions that the SMs issued, as a share of their peak. It is rounded up, and 0 if unknown.
	SMIssue uint32
}
