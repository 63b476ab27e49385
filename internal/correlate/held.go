package correlate

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate/launches"
	"github.com/gpuspan/gpuspan/internal/model"
)

// Beyond this many held events, or bytes of their text, open ranges become containers however young they are.
const maxHeld, maxHeldText = 1 << 18, 32 << 20

// held counts the events in a process's trees that are not sealed yet, other than the open ranges
// themselves. Each event is added once, when it is made or ends, and leaves when its tree is sealed.
type held struct {
	events int
	text   int // in bytes
}

// A load is the ranges and marks of a sealed tree, the bytes of their text, and its calls.
type load struct{ events, text, calls int }

func (l *load) add(other load, times int) {
	l.events, l.text, l.calls = l.events+times*other.events, l.text+times*other.text, l.calls+times*other.calls
}

// textBytes counts a text in full, though other events may share it.
func textBytes(a *event.Annotation) int { return len(a.Message) + len(a.Fields) }

func (r *rangeNode) textBytes() int {
	return textBytes(&r.Annotation) + len(r.EndFields) + len(r.context.state)
}

// addRange counts a range that has ended, or a new window.
func (h *held) addRange(r *rangeNode) {
	h.events++
	h.text += r.textBytes()
}

func (h *held) addMark(m *model.Mark) {
	h.events++
	h.text += textBytes(&m.Annotation)
}

func (h *held) addCall() { h.events++ }

// addWork counts a new piece of c's work, unless c's tree is sealed already.
func (h *held) addWork(c *launches.Call) {
	if !c.Sealed() {
		h.events++
	}
}

// remove stops counting r and what is directly in it, other than its child ranges. It adds r and its marks to sealed.
func (h *held) remove(r *rangeNode, sealed *load) {
	own := load{events: 1 + len(r.Marks), text: r.textBytes(), calls: len(r.calls)}
	for i := range r.Marks {
		own.text += textBytes(&r.Marks[i].Annotation)
	}
	for _, c := range r.calls {
		h.events -= 1 + len(c.Work)
	}
	h.events -= own.events
	h.text -= own.text
	sealed.add(own, 1)
}

func (h *held) tooMuchText() bool { return h.text > maxHeldText }

func (h *held) crowded() bool { return h.events > maxHeld || h.tooMuchText() }

// overfull reports whether twice as much is held as makes h crowded.
func (h *held) overfull() bool { return h.events > 2*maxHeld || h.text > 2*maxHeldText }
