package steps

import (
	"slices"
	"sort"
)

// An entry is a launch, a wait for the GPU, or a hole in the capture.
type entry struct {
	time       int64 // of the call
	start, end int64 // of its work; 0 if it has none
	symbol
	stream uint32
	thread uint32 // of a launch
	flags  Flags
	class  class
	device uint8 // of its work; without any, that of the entry before it
}

// Flags describe a launch.
type Flags uint32

// The flags that the caller of [Tracker.Launch] may give.
const (
	Capturing   Flags = 1 << iota // a graph was being captured, so the launch may cause no work
	ForRequest                    // it was made in a request's range
	ForCompiler                   // a compiler made it, to time a candidate
	InTurnRange                   // it was made in a range whose name says that it is one turn of a loop
	OpensRange                    // it is the first in one of the program's outermost ranges
	ByHelper                      // its thread works for another, as autograd's does
	Overlaps                      // the previous kernel or graph is from another thread, which is in a call or in a range for a turn

	isGraph
	isWait
	isHole
	needsWork    // it launches a kernel, so its work was lost if it has none
	afterLoad    // code was loaded since the previous entry
	afterCompile // that code was compiled, or loaded at the program's request
	ofOptimizer  // its kernel's name is that of an optimizer's
	ofInductor   // torch.compile generated its kernel
	ignored      // it can be no part of a loop
	amongRivals  // several threads were feeding the GPU side by side
)

func (e *entry) is(f Flags) bool { return e.flags&f != 0 }

func (e *entry) hasWork() bool { return e.start != 0 }

func (e *entry) computes() bool { return e.hasWork() && e.class.computes() }

func (e *entry) isLaunch() bool { return !e.is(isWait | isHole) }

// streamKey identifies the stream of e's work.
func (e *entry) streamKey() uint64 { return uint64(e.device)<<32 | uint64(e.stream) }

// A history holds a process's latest entries. An entry keeps its index when older ones are forgotten.
type history struct {
	entries []entry
	first   int // the index of entries[0]
	settled int // the entries before this index have all their work
}

func (h *history) at(i int) *entry { return &h.entries[i-h.first] }

// next returns the index that the next entry will have.
func (h *history) next() int { return h.first + len(h.entries) }

func (h *history) slice(from, to int) []entry { return h.entries[from-h.first : to-h.first] }

// indexAt returns the index of the first settled entry from the given time on, or h.settled if there is none.
func (h *history) indexAt(time int64) int {
	return h.first + sort.Search(h.settled-h.first, func(i int) bool { return h.entries[i].time >= time })
}

// forget drops the entries before an index, unless that would move far more entries than it frees.
func (h *history) forget(before int) {
	n := before - h.first
	if n > 0 && 5*n >= len(h.entries) {
		h.entries, h.first = dropFirst(h.entries, n), before
	}
}

// dropFirst removes a list's first n items in place, and gives back memory if far too much is left over.
func dropFirst[T any](list []T, n int) []T {
	const small = 1 << 15
	if cap(list) > small && cap(list) > 4*len(list) {
		return slices.Clone(list[n:])
	}
	return list[:copy(list, list[n:])]
}

// A context says how many of the entries before one are part of its feature. A loop in which every kernel
// runs several times has features that come once only if they have some context.
// Only the entries on the same GPU count, because the threads that feed several GPUs race.
type context int

// anyGraph is no context, and takes all graphs for one.
const anyGraph context = -1

// feature returns a hash of the entry at index i in its context, or 0 if the entry can be in no loop.
func (h *history) feature(i int, c context) uint64 {
	e := h.at(i)
	switch {
	case e.is(ignored):
		return 0
	case c == anyGraph && e.is(isGraph):
		return mix(0, e.family)
	}
	hash := mix(0, e.exact)
	for j := i - 1; c > 0 && j >= h.first; j-- {
		before := h.at(j)
		if before.device == e.device {
			hash, c = mix(hash, before.family), c-1
		}
	}
	return hash
}

// mix adds a symbol to a hash. The result is never 0.
func mix(hash uint64, symbol uint32) uint64 {
	hash = (hash ^ uint64(symbol)) * 0x9E3779B97F4A7C15
	return hash ^ hash>>29 | 1
}

// A span is the entries from one index up to another.
type span struct{ from, to int }

func (s span) length() int { return s.to - s.from }

// gpuStart returns when the work of some entries began, or 0 if they have none. A copy on another stream than
// the first kernel's does not count, since a program may fetch its input long before it is needed.
func (h *history) gpuStart(s span) int64 {
	var first *entry
	entries := h.slice(s.from, s.to)
	for i := range entries {
		e := &entries[i]
		if first == nil && e.hasWork() {
			first = e
		}
		if e.computes() {
			if e.stream != first.stream {
				return e.start
			}
			break
		}
	}
	if first == nil {
		return 0
	}
	return first.start
}

// gpuEnd returns when the work of some entries ended, or 0 if they have none.
func (h *history) gpuEnd(s span) (end int64) {
	entries := h.slice(s.from, s.to)
	for i := range entries {
		end = max(end, entries[i].end)
	}
	return end
}

// has reports whether any of the entries has one of the flags.
func (h *history) has(s span, f Flags) bool {
	entries := h.slice(s.from, s.to)
	for i := range entries {
		if entries[i].is(f) {
			return true
		}
	}
	return false
}

// own returns the number of entries in s that are not a compiler's.
func (h *history) own(s span) int { return s.length() - h.count(s, ForCompiler) }

// count returns how many of the entries have one of the flags.
func (h *history) count(s span, f Flags) (n int) {
	entries := h.slice(s.from, s.to)
	for i := range entries {
		if entries[i].is(f) {
			n++
		}
	}
	return n
}

// median returns the lower middle of some values, which it sorts. There must be at least one.
func median[T int | int64](values []T) T {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
