package event

// A Stack says which code a thread was running. It never changes, and may be kept. Events with
// the same frames usually share one Stack, so its address can be the key of a cache.
type Stack struct {
	Frames    []Frame // from the innermost
	Truncated bool    // some frames were left out
}

// A Frame is one function's place in a [Stack]. It is comparable.
type Frame struct {
	Function string
	File     string // the source file; the path of the binary if that has no lines
	Line     uint32 // 0 if it is unknown
	Own      bool   // the code is the user's own: not a standard library, an installed package, or a system or CUDA library
}

// Site returns the innermost frame of the user's own code. It returns nil if there is none, or if s is nil.
func (s *Stack) Site() *Frame {
	if s == nil {
		return nil
	}
	for i := range s.Frames {
		if s.Frames[i].Own {
			return &s.Frames[i]
		}
	}
	return nil
}

// Sample says what a thread that launches GPU work was doing, at a time when it had been away from
// CUDA for a while. Samples come a few milliseconds apart at first, and more rarely the longer it stays away.
type Sample struct {
	Header
	State ThreadState
	Stack *Stack // nil if it is unknown
	// Age is 0 if Stack is where the thread is now. Otherwise Stack is the last one that the thread
	// recorded, and Age says how many nanoseconds ago that was.
	Age int64
}

// ThreadState is what a thread is doing. It is 0 if that is unknown.
type ThreadState uint8

// The states of a thread.
const (
	Running           ThreadState = iota + 1 // on a CPU, or waiting for one
	Sleeping                                 // waiting for a time, a lock, a pipe or the like
	WaitingForDisk                           // in a wait that no signal can end
	WaitingForGIL                            // for Python's global lock, which another thread holds
	CollectingGarbage                        // in Python's collector
)

var stateNames = [...]string{"unknown", "running", "sleeping", "waiting for the disk", "waiting for the GIL", "collecting garbage"}

func (s ThreadState) String() string {
	if int(s) >= len(stateNames) {
		s = 0
	}
	return stateNames[s]
}
