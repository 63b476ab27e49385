package model

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A Loop is something that a process does over and over on the GPU. Each turn of it is a step.
type Loop struct {
	Number   int    // how many loops were found in the process before this one
	Range    string // the pattern of the program's range for each turn, such as "step N"; empty if there is none
	Launches int    // in a usual turn
	Usual    int64  // the duration of a usual step, when the loop was found
	Replaces *Loop  // the loop inside its ranges that gave the steps until this one was found, if any
}

// A Stretch is a step, or some time in which a process was in no step. A process's stretches follow each
// other without a gap, from its first GPU work to its last.
//
// A step lasts from the start of its GPU work to the start of the next step's, so the host's time between
// two turns belongs to the earlier one. Start and End are on that timeline. The host usually runs ahead
// of the GPU, so From and To say separately which of the host's events belong to the stretch.
type Stretch struct {
	Phase Phase
	Loop  *Loop  // nil unless the stretch is a step
	Index uint64 // how many steps of Loop came before

	Start, End int64
	From, To   int64 // the calls in [From, To) are its own; so are the ranges whose first launch is

	Usage
	Gaps     []Gap   // its long idle gaps in time order; of too many, the longest
	WaitedIn string  // the range around the wait that caused the most idle time, if any
	Places   []Place // divides the idle time of Usage by the code behind it, as far as that is known
	Spells   []Spell // says when the places of its gaps of [MinGap] or more were, in time order; of too many, the first
	Copiers  []Place // divides the time of Usage.Pageable by the code behind it, as far as that is known
	// These are the most memory that was allocated on any one GPU, and the most in tensors. Each is 0 if it is unknown.
	PeakMemory, PeakTensors int64

	Serving bool // most of its launches were made for requests, which are never taken for steps

	Exchanges []Exchange // the collectives that it launched, in order
	Job       JobStep
}

// Duration returns the length of s, which equals its busy time plus its idle time of every cause.
func (s *Stretch) Duration() int64 { return s.End - s.Start }

// A Phase says what a [Stretch] is.
type Phase uint8

// The phases. All but the first are steps.
const (
	NoStep  Phase = iota // set-up, an interruption such as a checkpoint, or a program without a loop
	WarmUp               // one of a loop's first steps, which load, compile and tune
	Steady               // a step whose time counts
	Partial              // a step whose full time is unknown: no step follows it directly, or some of its work was lost
)

var phaseNames = [...]string{NoStep: "none", WarmUp: "warm-up", Steady: "steady", Partial: "partial"}

func (p Phase) String() string { return phaseNames[p] }

// Usage says how some time divides, and what happened in it. The values of several stretches add up.
type Usage struct {
	Busy int64         // the time for which any of the process's work ran
	Idle [Causes]int64 // the rest of the time, by cause

	// Late is the part of Idle[IdleLaunch] in which the next launch had not been made yet. In the other part
	// the work was queued, and the GPU was only going from one operation to the next.
	Late int64
	// Exposed is the part of Busy in which nothing but collectives ran: the communication that other work did not hide.
	Exposed int64

	// Each of these sums up the durations of operations, which may overlap.
	Kernels     Amount // without the collectives; a graph that is traced whole is one kernel
	Collectives Amount
	Copies      Amount // memsets and migrations too
	Pageable    Amount // those of the copies that move 64 KiB or more of pageable memory

	Launches uint64
	Graphs   uint64 // those of the launches that replay a graph
	// Each of these sums up the durations of calls.
	Waits       Amount // for the GPU, other than to free memory
	Allocations Amount // those calls to allocate or free memory that held their thread up
	Loads       Amount // of code, with compilations
}

// An Amount counts some operations or calls.
type Amount struct {
	Count uint64
	Time  int64
	Bytes uint64 // of copies
}

// Add adds other to a.
func (a *Amount) Add(other Amount) {
	a.Count, a.Time, a.Bytes = a.Count+other.Count, a.Time+other.Time, a.Bytes+other.Bytes
}

// Add adds other to u.
func (u *Usage) Add(other *Usage) {
	u.Busy += other.Busy
	for cause, ns := range other.Idle {
		u.Idle[cause] += ns
	}
	u.Late += other.Late
	u.Exposed += other.Exposed
	u.Kernels.Add(other.Kernels)
	u.Collectives.Add(other.Collectives)
	u.Copies.Add(other.Copies)
	u.Pageable.Add(other.Pageable)
	u.Launches += other.Launches
	u.Graphs += other.Graphs
	u.Waits.Add(other.Waits)
	u.Allocations.Add(other.Allocations)
	u.Loads.Add(other.Loads)
}

// IdleTime returns the time for which the GPU is known to have been idle, which leaves out [Untraced].
func (u *Usage) IdleTime() (ns int64) {
	for _, part := range u.Idle[:Untraced] {
		ns += part
	}
	return ns
}

// A Cause is why a GPU was idle.
type Cause uint8

// The causes. Each comment says what the host was doing.
const (
	IdleLaunch  Cause = iota // launching, too slowly for such short kernels
	IdleSync                 // catching up, after a wait had drained the GPU's queue
	IdleHost                 // away from CUDA: loading data, computing, or waiting for a lock or a file
	IdleCompile              // loading or compiling code
	IdleAlloc                // allocating or freeing device or pinned memory
	IdleCopy                 // in a copy that blocks
	IdlePeer                 // waiting for another process, or the GPU was
	Untraced                 // unknown, because capture was off or work was lost; this does not count as idle
	Causes                   // how many there are
)

var causeNames = [Causes]string{"launch", "sync", "host", "compile", "alloc", "copy", "peer", "untraced"}

func (c Cause) String() string { return causeNames[c] }

// MinGap is the least length of a [Gap].
const MinGap = int64(100 * time.Microsecond)

// A Gap is a time in which none of a process's work ran.
type Gap struct {
	Start, End int64
	Cause      Cause
	Device     uint32 // of the work that ended the gap
	Next       string // the name of that work
	During     string // the innermost of the program's ranges that covers half of the gap, if any
	// These are those of the largest [Place] of the site that has the largest share of the gap.
	Stack *event.Stack
	State event.ThreadState
	Stale bool
}

// A Place is some of a stretch's idle time, with the code that is behind it. That code is where the host was,
// except for [IdleSync], where it is the wait that drained the GPU's queue.
type Place struct {
	Stack *event.Stack // nil if only State is known
	Cause Cause
	State event.ThreadState // set only for IdleHost
	Stale bool              // Stack is the last one that the thread recorded before, since it could not be read then
	Time  int64
}

// A Spell is a part of a gap that has one [Place]. It lasts for that place's Time.
type Spell struct {
	Place
	Start  int64
	Thread uint32 // the one that was sampled, or else the one whose launch ended the gap
}

// Within returns the part of s from start to end, and whether there is one. Samples only roughly say when a spell
// began and ended, so there is none if those times touch only the fringe of a spell that comes from samples.
func (s Spell) Within(start, end int64) (part Spell, ok bool) {
	part = s
	part.Start = max(s.Start, start)
	part.Time = min(s.Start+s.Time, end) - part.Start
	fringe := max(int64(4*time.Millisecond), s.Time/8)
	reachesCore := max(start, s.Start+fringe) < min(end, s.Start+s.Time-fringe)
	return part, part.Time > 0 && (s.Cause != IdleHost || 2*part.Time >= s.Time || reachesCore)
}

// A StepObserver follows the stretches of each process, in order. A stretch is valid only during the call.
// It usually comes before the traces that hold its events, but a trace does not wait long for it.
type StepObserver interface {
	Stepped(p *Process, s *Stretch)
}
