package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A subject is a part of a process's time that the rules judge as one: the steady steps of a loop, the time
// in which it served requests, or time in neither.
type subject struct {
	process *watched
	sum           // of a loop, without its rare slow steps
	whole   int64 // the time against which a stake is weighed

	loop  *stats.Loop // nil unless it is steps
	steps *watchedLoop
	bands []*band // those in sum

	stretches *stretches // nil if it is steps
	serving   bool
	beside    *stats.Loop // the loop that it comes between or after, if any
}

// costs reports whether stake is at least the given share of the subject's time. In a loop whose GPU is mostly
// idle, the largest cause of that counts whatever its share.
func (s *subject) costs(stake int64, share float64, cause model.Cause) bool {
	return reaches(stake, share, s.whole) || s.loop != nil && 2*s.IdleTime() > s.whole && largestCause(&s.Usage) == cause
}

func reaches(part int64, share float64, whole int64) bool {
	return float64(part) >= share*float64(whole)
}

func largestCause(u *model.Usage) model.Cause {
	return model.Cause(slices.Index(u.Idle[:], slices.Max(u.Idle[:model.Untraced])))
}

// repeats reports whether something that happened count times is a habit. In a loop it is.
func (s *subject) repeats(count, least uint64) bool {
	return s.loop != nil && count > 0 || count >= least
}

// example returns a turn that shows the given cost. In a loop it is from the band that holds most of that cost.
func (s *subject) example(cost func(*model.Usage) int64) *turn {
	if s.loop != nil {
		return &slices.MaxFunc(s.bands, func(a, b *band) int { return cmp.Compare(cost(&a.Usage), cost(&b.Usage)) }).longest
	}
	worst := &turn{start: s.stretches.start}
	for _, t := range append([]*turn{s.stretches.unpinned}, s.stretches.worst[:]...) {
		if t != nil && cost(&t.Usage) > cost(&worst.Usage) {
			worst = t
		}
	}
	return worst
}

// times returns the times of the subject's sites that have one of the causes.
func (s *subject) times(causes ...model.Cause) []siteTime {
	if s.loop != nil {
		return timesOf(s.bands, causes...)
	}
	return s.stretches.sites.of(causes...)
}

func idleFor(cause model.Cause) func(*model.Usage) int64 {
	return func(u *model.Usage) int64 { return u.Idle[cause] }
}

// portion words a total as a part of the subject's time, as in "5.30 ms of a usual step's 45.5 ms (11.6%)".
func (s *subject) portion(total int64) string {
	if s.loop != nil {
		return fmt.Sprintf("%s of a usual step's %s (%s)", display.Duration(s.mean(total)), display.Duration(s.mean(s.time)), display.Share(total, s.time))
	}
	working := workingTime(&s.Usage)
	return fmt.Sprintf("%s of the %s (%s) that went on %s", display.Duration(total), display.Duration(working), display.Share(total, working), s.work())
}

func (s *subject) work() string {
	switch {
	case s.serving:
		return "GPU work for requests"
	case s.beside != nil:
		return "GPU work outside the steps"
	}
	return "GPU work"
}

// often words how often something happened, as in "4 copies a step". The noun has the given plural.
func (s *subject) often(count uint64, singular, plural string) string {
	switch {
	case s.loop == nil:
		return display.Count(count) + " " + display.Agreeing(count, singular, plural)
	case 10*count < 9*s.count:
		return fmt.Sprintf("%s %s in %s", display.Count(count), display.Agreeing(count, singular, plural), display.Counted(s.count, "step"))
	}
	each := (count + s.count/2) / s.count
	return display.Count(each) + " " + display.Agreeing(each, singular, plural) + " a step"
}

// replaysGraphs reports whether most of the subject's kernels come from CUDA graphs, or most of its launches are graphs.
func (s *subject) replaysGraphs() bool {
	others := s.Launches - s.Graphs
	return s.Graphs > 0 && (s.Graphs >= others || s.Kernels.Count >= 2*others)
}
