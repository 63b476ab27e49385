package playback

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// HostMemory is [naming.HostMemory] of a copy. It is empty for a migration, which pinning would not speed up.
func HostMemory(w *model.Work) string {
	if w.Migration != 0 {
		return ""
	}
	return naming.HostMemory(w.Copy)
}

// Lane returns the stream that a timeline shows w on. All of a GPU's migrations share one.
func Lane(w *model.Work) model.Stream {
	if w.Migration != 0 {
		return model.Stream{Device: w.Stream.Device, ID: event.NoStream}
	}
	return w.Stream
}

var outcomeSuffixes = [...]string{model.Finished: " (untimed)", model.Unknown: " (outcome unknown)", model.Suspect: " (suspect)"}

// UntimedName returns the name of a launch that has an Outcome, which is also its span's.
func UntimedName(l *model.Launch) string { return l.Name + outcomeSuffixes[l.Outcome] }
