package narrow

import "github.com/gpuspan/gpuspan/internal/model"

// Silenced passes on a silence that was found in the scope's time, or lasted into it until it was found.
// A scope that names a range has none.
func (f *Filter) Silenced(s *model.Silence) {
	window := f.process(s.Process).window
	if f.scope.Range != "" || s.Found < window.Start || s.Since >= window.End {
		return
	}
	for _, follower := range f.followers {
		if o, ok := follower.(model.SilenceObserver); ok {
			o.Silenced(s)
		}
	}
}
