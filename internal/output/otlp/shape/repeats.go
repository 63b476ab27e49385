package shape

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	phrase      = 4 // names; the distance between two equal phrases is a vote for a period
	maxPeriods  = 8 // that are tried
	leastRepeat = 8 // names, in all the turns of a repeat together
	leastMatch  = 8 // names, before one that may differ
)

// A repeat is a stretch of a sequence in which the same names come several times in a row.
type repeat struct{ start, period, turns int }

func (r repeat) end() int { return r.start + r.period*r.turns }

// A repeatFinder finds the repeats in a sequence of names, such as a model's layers in a step's kernels.
// Names that differ only in their numbers count as equal, because compilers number the kernels that they make.
// Its time is linear in the length of the sequence. The zero value is ready to use.
type repeatFinder struct {
	patterns naming.Patterns
	symbols  map[string]uint16 // of names, and of their patterns
	sequence []uint16

	// These are kept only for their memory.
	latest, votes []int32
	periods       []int
	found, chosen []repeat
}

func (f *repeatFinder) reset() {
	if f.symbols == nil {
		f.symbols = map[string]uint16{}
	}
	clear(f.symbols)
	f.sequence = f.sequence[:0]
}

// add appends a name. Beyond 65,536 different names some share a symbol, which at worst groups unlike blocks.
func (f *repeatFinder) add(name string) {
	symbol, known := f.symbols[name]
	if !known {
		pattern := f.patterns.Of(naming.Label{Name: name})
		if symbol, known = f.symbols[pattern]; !known {
			symbol = uint16(len(f.symbols))
		}
		f.symbols[name], f.symbols[pattern] = symbol, symbol
	}
	f.sequence = append(f.sequence, symbol)
}

// find returns repeats that do not overlap, in order. They are valid until the next call. Of two that overlap, the
// one with more names after its first turn wins, which favours both the longer repeat and the shorter period.
func (f *repeatFinder) find() []repeat {
	f.found, f.chosen = f.found[:0], f.chosen[:0]
	for _, period := range f.likelyPeriods() {
		f.scan(period)
	}
	slices.SortFunc(f.found, func(a, b repeat) int {
		return cmp.Or(b.period*(b.turns-1)-a.period*(a.turns-1), a.period-b.period, a.start-b.start)
	})
	taken := zeroed(f.votes, len(f.sequence))
	for _, r := range f.found {
		// A repeat that only touches a better one gives up the turns at its ends.
		for r.turns > 0 && taken[r.start] != 0 {
			r.start, r.turns = r.start+r.period, r.turns-1
		}
		for r.turns > 0 && taken[r.end()-1] != 0 {
			r.turns--
		}
		if r.isWorthAGroup() && !slices.Contains(taken[r.start:r.end()], 1) {
			for i := r.start; i < r.end(); i++ {
				taken[i] = 1
			}
			f.chosen = append(f.chosen, r)
		}
	}
	slices.SortFunc(f.chosen, func(a, b repeat) int { return a.start - b.start })
	return f.chosen
}

func (r repeat) isWorthAGroup() bool { return r.turns >= 2 && r.period*r.turns >= leastRepeat }

// likelyPeriods returns the most common distances from a phrase to its previous occurrence.
func (f *repeatFinder) likelyPeriods() []int {
	n := len(f.sequence)
	f.latest, f.votes = zeroed(f.latest, 1<<bits.Len(uint(n))), zeroed(f.votes, n)
	var window uint64 // the latest phrase
	for i, symbol := range f.sequence {
		window = window<<(64/phrase) | uint64(symbol)
		slot := &f.latest[model.Scramble(window)&uint64(len(f.latest)-1)]
		previous := int(*slot) - 1
		if previous >= 0 && f.sequence[previous] == symbol {
			f.votes[i-previous]++
		}
		*slot = int32(i + 1)
	}
	f.periods = f.periods[:0]
	for period, votes := range f.votes[:n/2+1] {
		if votes > 0 {
			f.periods = append(f.periods, period)
		}
	}
	slices.SortFunc(f.periods, func(a, b int) int { return cmp.Or(int(f.votes[b]-f.votes[a]), a-b) })
	return f.periods[:min(len(f.periods), maxPeriods)]
}

// scan notes every longest stretch that has the period. A long period may have a different name now and then,
// as when a compiler fuses each layer's last operation with the next layer's first.
func (f *repeatFinder) scan(period int) {
	s := f.sequence
	for start := 0; start+2*period <= len(s); start++ {
		end := start
		for matched := 0; end+period < len(s); end++ {
			if s[end] == s[end+period] {
				matched++
				continue
			}
			if period < 2*leastMatch || matched < leastMatch {
				break
			}
			matched = 0
		}
		if end-start >= period {
			f.found = append(f.found, repeat{start, period, 1 + (end-start)/period})
		}
		start = end
	}
}

// zeroed returns n zeros, in list's memory if that is enough.
func zeroed(list []int32, n int) []int32 {
	list = slices.Grow(list[:0], n)[:n]
	clear(list)
	return list
}
