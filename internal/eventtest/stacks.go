package eventtest

import (
	"strconv"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// NewStack returns a stack of the given frames, from the innermost. Each is written as "FILE:LINE FUNCTION",
// where the line may be left out. A frame is the user's own unless its path holds "/lib/" or "site-packages".
func NewStack(frames ...string) *event.Stack {
	stack := new(event.Stack)
	for _, text := range frames {
		space := strings.LastIndexByte(text, ' ')
		file, line, _ := strings.Cut(text[:space], ":")
		number, _ := strconv.ParseUint(line, 10, 32)
		own := !strings.Contains(file, "/lib/") && !strings.Contains(file, "site-packages")
		stack.Frames = append(stack.Frames, event.Frame{Function: text[space+1:], File: file, Line: uint32(number), Own: own})
	}
	return stack
}

// At runs body in the given code. Its calls, ranges, marks and samples have that stack, which may be nil.
func (s *Stream) At(stack *event.Stack, body func()) { s.at(stack, false, body) }

// ByChanceAt is like [Stream.At], but body's launches were picked at random to have their stacks taken.
func (s *Stream) ByChanceAt(stack *event.Stack, body func()) { s.at(stack, true, body) }

func (s *Stream) at(stack *event.Stack, byChance bool, body func()) {
	outer, outerByChance := s.Stack, s.byChance
	s.Stack, s.byChance = stack, byChance && stack != nil
	body()
	s.Stack, s.byChance = outer, outerByChance
}

// Sample adds a sample that finds the thread at [Stream.Stack] in the given state.
func (s *Stream) Sample(state event.ThreadState) { s.Emit(&event.Sample{State: state, Stack: s.Stack}) }

// Away lets time pass while the thread is at [Stream.Stack] in the given state. It is sampled after 1 ms and then every 2 ms.
func (s *Stream) Away(d time.Duration, state event.ThreadState) {
	end := s.Now + int64(d)
	for at := s.Now + int64(time.Millisecond); at < end; at += int64(2 * time.Millisecond) {
		s.Now = at - s.Tick
		s.Sample(state)
	}
	s.Now = end
}
