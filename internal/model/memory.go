package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
)

// A Store is a kind of memory that has accounts of its own.
type Store uint8

// The stores. The first two have an account for each GPU.
const (
	OnDevice  Store = iota // what the process has allocated on a GPU
	InTensors              // the part of that which PyTorch has handed out
	Pinned
	Managed
	Stores // how many there are
)

var storeNames = [Stores]string{"device", "tensors", "pinned", "managed"}

func (s Store) String() string { return storeNames[s] }

// An Account follows the memory that one process holds in one store. It changes for as long as the process runs.
type Account struct {
	Process *Process
	Store   Store
	Device  uint32 // 0 for a store on the host

	Bytes              int64 // held now
	Peak, PeakAt       int64
	StepPeak           int64 // the most that was held during any steady step
	Allocations, Frees uint64
	Track              Track
	AtPeak             []Holding // from the largest; it is set when the process ends

	Incomplete bool // some allocations were not seen, so the figures are lower bounds
	UsesPools  bool // some memory came from a stream-ordered pool, which may hold more than it has handed out
	UsesGraphs bool // some graphs allocate memory as they run, which is not counted
	Ended      bool // the process has ended

	Balance *Balance // the fullest one that was measured, or nil
	Growth  *Growth  // nil unless the memory has been growing steadily
}

// Name says which memory a is of, as in "GPU 0" or "tensors on GPU 0".
func (a *Account) Name() string {
	switch a.Store {
	case OnDevice:
		return fmt.Sprint("GPU ", a.Device)
	case InTensors:
		return fmt.Sprint("tensors on GPU ", a.Device)
	}
	return a.Store.String() + " memory"
}

// A Holding is the live allocations that one piece of code has made.
type Holding struct {
	Stack   *event.Stack // nil if it is unknown
	Range   string       // the pattern of the innermost range around the allocations, if any
	Library string       // that made the allocations for the code, if that is known
	Bytes   int64
	Count   int64
}

// ByLine adds up the holdings that share a line and a library, and returns the sums from the largest.
// The holdings must be in that order too. Each sum has the stack and the range of its largest part.
func ByLine(holdings []Holding) (sums []Holding) {
	type key struct {
		site    Site
		library string
	}
	positions := map[key]int{}
	for _, h := range holdings {
		k := key{SiteOf(h.Stack).LineKey(), h.Library}
		i, known := positions[k]
		if !known {
			positions[k], sums = len(sums), append(sums, h)
			continue
		}
		sums[i].Bytes, sums[i].Count = sums[i].Bytes+h.Bytes, sums[i].Count+h.Count
	}
	SortHoldings(sums)
	return sums
}

// SortHoldings puts the largest holdings first, and keeps the order of equal ones.
func SortHoldings(holdings []Holding) {
	slices.SortStableFunc(holdings, func(a, b Holding) int { return cmp.Compare(b.Bytes, a.Bytes) })
}

// A Balance divides a GPU's memory at one time, by the driver's figures. Its four parts add up to Total.
type Balance struct {
	At    int64
	Total int64
	Free  int64
	Held  int64 // what the account has
	// Rest is what the process holds beyond its account: its context, its code, and what its pools and graphs keep.
	// If Mixed is set, the driver did not say how much the process holds. Rest then has the other processes' part too.
	Rest   int64
	Others int64
	Mixed  bool
	Users  []event.User // the other processes, from the largest, as far as the driver names them
}

// A Growth is a steady rise of an account over a loop's latest steps, or a server's latest requests.
type Growth struct {
	Serving bool // there are no steps, and a second stands for each

	FirstStep, LastStep uint64 // as in [Stretch.Index]
	At                  int64  // when the first step began
	From, To            int64  // the least that was held during each of those two steps
	PerStep             int64
	StepTime            int64
	StepsLeft           int64     // until the GPU is full, or -1 if that is unknown
	Holders             []Holding // by line, with the bytes that each gains in a step
}

// An OutOfMemory is a failed allocation that ended a process.
type OutOfMemory struct {
	Process *Process
	Time    int64
	Store   Store
	Device  uint32
	Asked   int64 // 0 if it is unknown
	Stack   *event.Stack
	Range   string

	// The rest is as of that time.
	Held       int64
	Holders    []Holding // of Held, by line
	Incomplete bool      // Held is a lower bound
	Tensors    int64     // the part of Held that PyTorch had handed out; 0 if that was not recorded
	ByTensors  []Holding // of Tensors, by line
	Balance    *Balance  // nil if the driver gave no figures
}

// Request completes a sentence that begins with the process, as in "asked for 2 GiB on GPU 0".
func (o *OutOfMemory) Request() string {
	amount := "more"
	if o.Asked > 0 {
		amount = display.Bytes(o.Asked)
	}
	if o.Store != OnDevice {
		return fmt.Sprintf("asked for %s of %s memory", amount, o.Store)
	}
	return fmt.Sprintf("asked for %s on GPU %d", amount, o.Device)
}
