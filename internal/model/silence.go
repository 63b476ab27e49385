package model

import "github.com/gpuspan/gpuspan/cupti/event"

// A Silence is a long time in which a process made no progress, with the evidence that the watchdog took when it
// found it. It may be kept. Only Until, Over and Resumed change later.
type Silence struct {
	Process *Process
	Ref     Ref  // its span, which is the root of a trace
	Link    Ref  // the process's span
	Sampled bool // as in [Trace]

	Reason       Reason
	Since, Found int64 // the times of the latest progress, and of the evidence
	Limit        int64 // how long the process was allowed to be silent
	Usual        int64 // the duration of a usual step or repeated range

	Threads     []SilentThread // the one that says most comes first
	MoreThreads int            // how many are left out
	Launch      *Ongoing       // the oldest launch that is not known to have finished, if any
	Collective  *Collective    // the one in which the process waits, if that is the Reason
	Launches    int            // how many there are

	Communicators []SilentCommunicator

	Until   int64 // the time up to which it is known to have lasted
	Over    bool  // progress has resumed, the process is no longer watched, or a hang has taken this silence's place
	Resumed bool
}

// Duration returns how long s has lasted.
func (s *Silence) Duration() int64 { return s.Until - s.Since }

// IsHang reports whether s is a hang. Any other silence is idle time.
func (s *Silence) IsHang() bool { return s.Reason >= Stopped }

// A Reason says why a [Silence] is a hang, or why it is none.
type Reason uint8

// The reasons. Stopped and those after it make a hang.
const (
	NothingUnfinished Reason = iota
	LoadingCode
	Checkpointing
	Stopped
	UnfinishedCollective
	UnfinishedLaunch
	UnfinishedCall
	UnfinishedStep
)

var reasonNames = [...]string{"nothing-unfinished", "loading", "checkpoint", "stopped", "collective", "launch", "call", "step"}

func (r Reason) String() string { return reasonNames[r] }

// A SilentThread is what one thread was in the middle of.
type SilentThread struct {
	Thread
	Ranges []Ongoing // from the outermost; of too many, the outermost and the innermost
	Open   int       // the number of its open ranges
	Call   *Ongoing  // the driver call that it was in, if any
	State  event.ThreadState

	Stack     *event.Stack // nil if it has never had one
	StackTime int64        // when Stack was taken
	Stale     bool         // the thread has moved on from Stack, or may have
}

// A SilentCommunicator is how far a silent process had got in one communicator. The replays of a graph with collectives
// are numbered apart, so they get a SilentCommunicator of their own, whose collectives have [Collective.Graph] set.
type SilentCommunicator struct {
	Communicator                    // a copy from that time
	Unfinished   []SilentCollective // the first few that were entered and not seen to finish, from the oldest
}

// A SilentCollective is a collective, with the code that launched it.
type SilentCollective struct {
	*Collective
	Stack *event.Stack // nil if none was taken
}

// A SilenceObserver hears of each silence when it is found, and again when it is over.
type SilenceObserver interface {
	Silenced(*Silence)
}
