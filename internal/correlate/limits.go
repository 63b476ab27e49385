package correlate

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file bounds the memory of one process's ranges, and the depth of its trees.

const (
	// Beyond this, the oldest open range is ended. A program gets here by forgetting to end its ranges.
	maxOpenBytes = 128 << 20
	// What an open range takes besides its text, and how much more a container does.
	rangeBytes, containerBytes = 640, 512

	// Beyond this many events in open ranges and windows, or bytes of their text, the ranges become
	// containers however young they are.
	maxHeld, maxHeldText = 1 << 18, 32 << 20
	// Beyond this many ranges and marks in traces that wait for their GPU work, or bytes of their
	// text, the oldest leave without it.
	maxWaiting, maxWaitingText = 1 << 20, 64 << 20

	// Trees are walked recursively, and all work is added to each container around it.
	maxDepth, maxContainerDepth = 1 << 14, 64
)

// A load is an amount of ranges and marks.
type load struct{ events, text int }

// textBytes counts a text in full, though other events may share it.
func textBytes(a *event.Annotation) int { return len(a.Message) + len(a.Fields) }

func (r *rangeNode) textBytes() int {
	return textBytes(&r.Annotation) + len(r.EndFields) + len(r.context.state)
}

// shortCopy returns the start of a name, for keeping after its range has gone.
func shortCopy(name string) string {
	const most = 256
	if len(name) <= most {
		return strings.Clone(name)
	}
	return strings.ToValidUTF8(name[:most], "") + "…"
}

// hold counts a mark or a closed range, until its trace is sealed.
func (p *process) hold(text int) {
	p.held++
	p.heldText += text
}

func (p *process) crowded() bool { return p.held > maxHeld || p.heldText > maxHeldText }

// charge counts memory that an open range takes.
func (p *process) charge(r *rangeNode, bytes int) {
	r.bytes += int32(bytes)
	p.openBytes += bytes
}

func (p *process) endOldest(at int64) {
	if p.c.firstTime("too many open") {
		p.c.warn(fmt.Sprintf("%s has too many ranges open to keep in %d MiB, so the oldest are ended early and flagged unfinished, "+
			"starting with %.80q; check that the program ends each range that it begins", p, maxOpenBytes>>20, p.all.first.Name))
	}
	for p.openBytes > maxOpenBytes {
		p.close(p.all.first, at, true)
	}
}

// lift puts r beside its parent. For an open range, whether that costs anything shows at its end:
// it may only overlap the parent.
func (p *process) lift(r *rangeNode) {
	parent := r.parent
	if r.open {
		p.placeRange(r, parent.parent)
		r.lifted = true
	} else {
		r.parent = parent.parent
		p.nestedTooDeeply(parent)
	}
}

// nestedTooDeeply is for a range whose child has been put beside it.
func (p *process) nestedTooDeeply(r *rangeNode) {
	r.Incomplete = true
	if p.c.firstTime("too deep") {
		p.c.warn(fmt.Sprintf("%s nests ranges more than %d deep, or long ones more than %d deep, so the deeper ones are shown side by side "+
			"and flagged incomplete, starting with %.80q; check that the program ends each range that it begins", p, maxDepth, maxContainerDepth, r.Name))
	}
}

// maxNames bounds each table whose keys the program chooses.
const maxNames = 1 << 14

// These bound the bytes of a table of names, and of a table of kernels.
const maxNameText, maxKernelText = model.MaxNameText, 32 << 20

// put sets m[key], in a fresh map if m is nil or full.
func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil || len(m) > maxNames {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
