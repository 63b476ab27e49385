package shape

import (
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// spanName returns the name of r's span. Its parent is nil for the root.
//
// Backends list every name as an operation, and search and compare by it. So a range that comes anew with each
// step or request loses its numbers and ids. Other ranges keep them: "layer 3" means the same in every step.
func (s *Shaper) spanName(t *model.Trace, r *model.Range, parent *Node) string {
	switch {
	case r.Kind == model.Window:
		// A window is named after a range, or else after the program.
		if r.Name == t.Process.Job.ProgramOf(t.Process.Executable) {
			return r.Name
		}
	case !r.IsRange() || r.Source != naming.Program:
		return r.Name
	}
	pattern := s.patterns.Of(r.Label)
	nested := parent != nil && parent.IsSpan() && r != t.StepRange
	if nested && pattern != r.Name && !s.isRequest(pattern) {
		return r.Name
	}
	return pattern
}

func (s *Shaper) isRequest(pattern string) bool {
	return s.requests.Get(memo.Text(pattern), pattern, func() bool { return naming.IsRequest(pattern) })
}
