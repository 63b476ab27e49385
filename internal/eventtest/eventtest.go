// Package eventtest builds streams of events for tests, in the order in which a Listener delivers them.
//
// The streams are made up. They test what the stages do with events, and say nothing about a real GPU.
package eventtest

import (
	"cmp"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// A Stream acts as a traced program: each method adds the events that the program's action would cause.
// A test may change the exported fields at any time, for example to go on as another thread.
type Stream struct {
	// Events holds the events that were added while Sink was nil.
	Events []event.Event
	// Sink, if it is set, receives each event at once.
	Sink func(event.Event)

	// Process and Thread say where the next events happen.
	Process, Thread uint32
	// Now is the time of the latest header in nanoseconds, and each new header advances it by Tick.
	Now, Tick int64
	// Correlation is the correlation id of the latest call.
	Correlation uint32
	// GPUTime is the total duration of the work that was queued.
	GPUTime int64
	// Stack goes with each call, range, mark and sample that has none of its own. See [Stream.At].
	Stack *event.Stack

	byChance bool
	depths   map[stack]int
	gpuIdle  int64         // when the GPU finishes the work that was queued
	queued   []*event.Work // the work that Flush has yet to deliver
}

// A stack identifies the pushed ranges that one thread has in one domain.
type stack struct {
	process, thread uint32
	domain          string
}

// New returns an empty stream on thread 1 of process 1, whose events are 100 ns apart.
func New() *Stream {
	return &Stream{Process: 1, Thread: 1, Now: 1, Tick: 100, depths: map[stack]int{}}
}

// Started returns a [New] stream in which the job and its first process have started.
func Started() *Stream {
	s := New()
	s.StartJob(1)
	s.StartProcess()
	return s
}

// Header advances the clock by Tick and returns the header for an event of the current thread.
func (s *Stream) Header() event.Header {
	s.Now += s.Tick
	return event.Header{Process: s.Process, Thread: s.Thread, Time: s.Now}
}

// Add adds events as they are, without changing their headers.
func (s *Stream) Add(events ...event.Event) {
	if s.Sink == nil {
		s.Events = append(s.Events, events...)
		return
	}
	for _, e := range events {
		s.Sink(e)
	}
}

// Emit gives each event the next [Stream.Header] and adds it.
func (s *Stream) Emit(events ...event.Event) {
	for _, e := range events {
		*e.Head() = s.Header()
		s.Add(e)
	}
}

// Sleep lets time pass.
func (s *Stream) Sleep(d time.Duration) { s.Now += int64(d) }

// StartJob starts a command named "app" with pid 1. Its trace and span ids derive from seed.
func (s *Stream) StartJob(seed uint64) {
	s.Add(&job.Start{Seed: [2]uint64{seed, 1}, PID: 1, Program: "app", Executable: "app"})
}

// StartProcess starts the current process, whose pid is its number. Each variable is NAME=value.
func (s *Stream) StartProcess(variables ...string) {
	s.Emit(&event.ProcessStart{PID: int(s.Process), Variables: variables})
}

// End ends the current process and then the job. Work that was not flushed is never delivered.
func (s *Stream) End(exit job.Exit) { s.Emit(&event.ProcessEnd{}, &job.End{Exit: exit}) }

// Push opens a range in the default domain.
func (s *Stream) Push(message string) {
	s.PushWith(event.Push{Annotation: event.Annotation{Message: message}})
}

// PushWith opens the range that e describes, and fills in its header and depth.
func (s *Stream) PushWith(e event.Push) {
	at := stack{s.Process, s.Thread, e.Domain}
	e.Depth, e.Stack = s.depths[at], cmp.Or(e.Stack, s.Stack)
	s.depths[at]++
	s.Emit(&e)
}

// Pop closes the thread's innermost range in the default domain.
func (s *Stream) Pop() { s.PopWith(event.Pop{}) }

// PopWith closes the thread's innermost range in e's domain, and fills in e's header and depth.
// If no range is open, the depth is 0.
func (s *Stream) PopWith(e event.Pop) {
	at := stack{s.Process, s.Thread, e.Domain}
	s.depths[at] = max(s.depths[at]-1, 0)
	e.Depth = s.depths[at]
	s.Emit(&e)
}

// In runs body inside a pushed range.
func (s *Stream) In(message string, body func()) {
	s.Push(message)
	body()
	s.Pop()
}

// Mark adds a mark in the default domain.
func (s *Stream) Mark(message string) {
	s.Emit(&event.Mark{Annotation: event.Annotation{Message: message}, Stack: s.Stack})
}
