package analysis

import (
	"math/bits"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// bandBits divides each power of two into 8 bands, so that durations in one band differ by an eighth at most.
	bandBits = 3
	// keptTurns is how many of the slowest turns are kept whole.
	keptTurns = 6
	// minTurns is how many turns it takes to know what is usual.
	minTurns = 7
)

// A turn is one step, one request, or some time in neither.
type turn struct {
	index      uint64 // how many turns of its kind came before
	start, end int64
	thread     uint32 // of its range
	model.Usage
	name     string                  // of its range, if it has one
	waitedIn string                  // as in [model.Stretch]
	gaps     [model.Causes]model.Gap // the longest of each cause; zero if there is none
}

func (t *turn) duration() int64 { return t.end - t.start }

func (t *turn) stay() stay { return stay{t.start, t.end, t.thread} }

// describe makes t a copy of s.
func (t *turn) describe(s *model.Stretch) {
	t.index, t.start, t.end, t.Usage = s.Index, s.Start, s.End, s.Usage
	if s.Loop != nil {
		keep(&t.name, s.Loop.Range)
	}
	keep(&t.waitedIn, s.WaitedIn)
	var longest [model.Causes]model.Gap
	for _, g := range s.Gaps {
		if length(g) > length(longest[g.Cause]) {
			longest[g.Cause] = g
		}
	}
	for cause, g := range longest {
		kept := &t.gaps[cause]
		kept.Start, kept.End = g.Start, g.End
		keep(&kept.Next, g.Next)
		keep(&kept.During, g.During)
	}
}

func length(g model.Gap) int64 { return g.End - g.Start }

// A sum adds up some turns.
type sum struct {
	count uint64
	time  int64
	model.Usage
}

func (s *sum) add(other *sum) {
	s.count, s.time = s.count+other.count, s.time+other.time
	s.Add(&other.Usage)
}

// mean divides a total over the turns by their number.
func (s *sum) mean(total int64) int64 { return total / int64(max(s.count, 1)) }

// A histogram holds turns that ought to be alike, in bands by their duration. What counts as slow is known only
// in the end, and the bands then give exact sums for the usual turns and for the slow ones, in bounded memory.
type histogram struct {
	durations stats.Distribution
	bands     []*band // from the shortest; only those that have a turn
	byNumber  []*band // the same, with nil for each band that has no turn
	slowest   []turn  // from the slowest
}

// A band holds the turns that last from its floor up to the next band's.
type band struct {
	floor int64
	sum
	longest turn
	sites   siteTimes // of steps only
}

// shiftOf returns how many low bits the durations in one band differ in.
func shiftOf(ns int64) int { return max(bits.Len64(uint64(ns))-1-bandBits, 0) }

func floorOf(ns int64) int64 { return ns >> shiftOf(ns) << shiftOf(ns) }

// add counts a turn, and returns its band. It calls describe only for the few turns that are kept whole.
func (s *histogram) add(duration int64, u *model.Usage, describe func(*turn)) *band {
	s.durations.Add(duration)
	b := s.bandOf(duration)
	b.count, b.time = b.count+1, b.time+duration
	b.Add(u)
	if b.count == 1 || duration > b.longest.duration() {
		describe(&b.longest)
	}
	if len(s.slowest) < keptTurns {
		s.slowest = append(s.slowest, turn{})
	} else if duration <= s.slowest[keptTurns-1].duration() {
		return b
	}
	i := len(s.slowest) - 1
	describe(&s.slowest[i])
	for ; i > 0 && duration > s.slowest[i-1].duration(); i-- {
		s.slowest[i-1], s.slowest[i] = s.slowest[i], s.slowest[i-1]
	}
	return b
}

func (s *histogram) bandOf(duration int64) *band {
	duration = max(duration, 0)
	shift := shiftOf(duration)
	number := shift<<bandBits + int(duration>>shift)
	if number >= len(s.byNumber) {
		s.byNumber = append(s.byNumber, make([]*band, number+1-len(s.byNumber))...)
	}
	if s.byNumber[number] == nil {
		s.byNumber[number] = &band{floor: floorOf(duration)}
		s.bands = slices.DeleteFunc(slices.Clone(s.byNumber), func(b *band) bool { return b == nil })
	}
	return s.byNumber[number]
}

// usual returns the band of the median.
func (s *histogram) usual() *band {
	var seen uint64
	for _, b := range s.bands {
		seen += b.count
		if 2*seen >= s.durations.Count {
			return b
		}
	}
	return &band{}
}

// split divides the bands into those of ordinary turns and those of slow ones. A slow turn takes about three
// times the median, or more if the quicker turns vary much too.
func (s *histogram) split() (ordinary, slow []*band) {
	if s.durations.Count < minTurns {
		return s.bands, nil
	}
	median := s.durations.Median()
	limit := floorOf(max(3*median, median+6*(median-s.durations.Quantile(0.25)), 1))
	i := slices.IndexFunc(s.bands, func(b *band) bool { return b.floor >= limit })
	if i < 0 {
		return s.bands, nil
	}
	return s.bands[:i], s.bands[i:]
}

// habitual returns the bands that show what the program does as a rule. Slow turns are among them only if
// they keep coming, as they do when a loader with several workers runs dry.
func (s *histogram) habitual() []*band {
	ordinary, slow := s.split()
	count := sumOf(slow).count
	if count >= 4 && 25*count >= s.durations.Count {
		return s.bands
	}
	return ordinary
}

func sumOf(bands []*band) (all sum) {
	for _, b := range bands {
		all.add(&b.sum)
	}
	return all
}

// timesOf returns the times of the bands' sites that have one of the causes.
func timesOf(bands []*band, causes ...model.Cause) (times []siteTime) {
	for _, b := range bands {
		times = append(times, b.sites.of(causes...)...)
	}
	return times
}
