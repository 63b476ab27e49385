package model

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// HostMemory is [naming.HostMemory] of a copy. It is empty for a migration, which pinning would not speed up.
func (w *Work) HostMemory() string {
	if w.Migration != 0 {
		return ""
	}
	return naming.HostMemory(w.Copy)
}

// WorthPinning reports whether w copies so much pageable memory that pinning it would pay.
func (w *Work) WorthPinning() bool { return w.Bytes >= 64<<10 && w.HostMemory() == naming.Pageable }

// Lane returns the stream that a timeline shows w on. All of a GPU's migrations share one.
func (w *Work) Lane() Stream {
	if w.Migration != 0 {
		return Stream{Device: w.Stream.Device, ID: event.NoStream}
	}
	return w.Stream
}

var outcomeSuffixes = [...]string{Finished: " (untimed)", Unknown: " (outcome unknown)", Suspect: " (suspect)"}

// UntimedName returns what every output calls a launch that has an Outcome.
func (l *Launch) UntimedName() string { return l.Name + outcomeSuffixes[l.Outcome] }
