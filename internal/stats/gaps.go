package stats

import (
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// KeptGaps is how many idle gaps a list of the longest has.
const KeptGaps = 10

// A Gap is an idle gap, and the step that it is in, if any.
type Gap struct {
	model.Gap
	Step uint64
}

// LongestGaps holds the longest of some stretches' gaps, from the longest. The zero value is empty.
type LongestGaps []Gap

func (longest *LongestGaps) add(s *model.Stretch) {
	for i := range s.Gaps {
		g, list := &s.Gaps[i], *longest
		at := len(list)
		for at > 0 && list[at-1].End-list[at-1].Start < g.End-g.Start {
			at--
		}
		if at < KeptGaps && g.Cause != model.Untraced {
			kept := Gap{Gap: *g, Step: s.Index}
			kept.During = strings.Clone(display.Prefix(g.During, 256)) // it may be part of a long message
			*longest = slices.Insert(list[:min(len(list), KeptGaps-1)], at, kept)
		}
	}
}
