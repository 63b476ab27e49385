package diff

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
)

// This file finds each line of A in B. Neither paths nor numbers can be relied on, because the program may have been
// edited or checked out in another folder. So it pairs functions by their names, and then aligns their lines in order.

// maxPairs bounds how many pairs are weighed at once. Of more functions or lines than that, only some are paired.
const maxPairs = 1 << 18

// A linePair is one line in A and in B. One of the two is nil if that run lacks the line.
type linePair [2]*line

// A body is the lines of one function, in order.
type body struct {
	lines  []*line
	paired bool
}

func pairLines(lines [2][]*line, judge *lineJudge) (pairs []linePair) {
	for _, functions := range pairFunctions([2][]*body{bodiesOf(lines[0]), bodiesOf(lines[1])}) {
		pairs = append(pairs, align(functions[0].lines, functions[1].lines)...)
	}
	// A pair that has changed may be two different lines, if the function's lines were put in another order.
	paired := map[*line]bool{}
	for _, pair := range pairs {
		same := !judge.anyChanged(pair)
		paired[pair[0]], paired[pair[1]] = same, same
	}
	moved := pairMoved(lines, paired, judge)
	pairs = slices.DeleteFunc(pairs, func(pair linePair) bool { return judge.anyChanged(pair) && (paired[pair[0]] || paired[pair[1]]) })
	for _, pair := range pairs {
		paired[pair[0]], paired[pair[1]] = true, true
	}
	for side := range lines {
		for _, l := range lines[side] {
			if !paired[l] {
				var alone linePair
				alone[side] = l
				pairs = append(pairs, alone)
			}
		}
	}
	return append(pairs, moved...)
}

func (j *lineJudge) anyChanged(pair linePair) bool {
	return j.changed(pair, lineGPU) || j.changed(pair, lineWait) || j.changed(pair, lineIdle)
}

func bodiesOf(lines []*line) (bodies []*body) {
	type key struct {
		file, function string
		after          bool
	}
	byKey := map[key]*body{}
	for _, l := range slices.SortedStableFunc(slices.Values(lines), func(a, b *line) int { return cmp.Compare(a.Line, b.Line) }) {
		k := key{l.File, l.Function, l.after}
		if byKey[k] == nil {
			byKey[k] = new(body)
			bodies = append(bodies, byKey[k])
		}
		byKey[k].lines = append(byKey[k].lines, l)
	}
	return bodies
}

// pairFunctions pairs the functions that have the same name in files of the same name. Of several, it takes those whose
// paths have the longest ending in common. It then pairs what a renamed file or function has left, where that is unambiguous.
func pairFunctions(bodies [2][]*body) (pairs [][2]*body) {
	for round, keyOf := range []func(*line) string{
		func(l *line) string { return l.Function + "\x00" + path.Base(l.File) },
		func(l *line) string { return l.Function },
		func(l *line) string { return path.Base(l.File) },
	} {
		groups := map[string][2][]*body{}
		for side := range bodies {
			for _, b := range bodies[side] {
				key := keyOf(b.lines[0])
				if b.lines[0].after {
					key += "\x00after"
				}
				group := groups[key]
				if !b.paired {
					group[side] = append(group[side], b)
					groups[key] = group
				}
			}
		}
		for _, key := range slices.Sorted(maps.Keys(groups)) {
			choices := len(groups[key][0]) * len(groups[key][1])
			if choices == 1 || round == 0 && choices <= maxPairs {
				pairs = append(pairs, pairByPath(groups[key])...)
			}
		}
	}
	return pairs
}

func pairByPath(group [2][]*body) (pairs [][2]*body) {
	type choice struct {
		pair   [2]*body
		shared int
	}
	var choices []choice
	for _, a := range group[0] {
		for _, b := range group[1] {
			choices = append(choices, choice{[2]*body{a, b}, sharedEnding(a.lines[0].File, b.lines[0].File)})
		}
	}
	slices.SortStableFunc(choices, func(a, b choice) int { return b.shared - a.shared })
	for _, c := range choices {
		if !c.pair[0].paired && !c.pair[1].paired {
			c.pair[0].paired, c.pair[1].paired, pairs = true, true, append(pairs, c.pair)
		}
	}
	return pairs
}

// sharedEnding returns how many whole names two paths have in common at their ends.
func sharedEnding(a, b string) (names int) {
	for {
		i, j := strings.LastIndexByte(a, '/'), strings.LastIndexByte(b, '/')
		if a[i+1:] != b[j+1:] {
			return names
		}
		names++
		if i < 0 || j < 0 {
			return names
		}
		a, b = a[:i], b[:j]
	}
}

// resemblance is from 0 to 3. What two lines do counts twice as much as how long they take, since that may have changed.
func resemblance(a, b *line) float64 {
	var least, most float64
	for kind := range timeKinds {
		least, most = least+min(a.time[kind], b.time[kind]), most+max(a.time[kind], b.time[kind])
	}
	return 2*a.traits.likeness(b.traits) + least/max(most, math.SmallestNonzeroFloat64)
}

// align pairs the lines of one function in their order, as a diff of text does, such that their resemblance is greatest.
func align(a, b []*line) (pairs []linePair) {
	const leastResemblance, inPlace = 0.75, 0.8 // a line that keeps its place is paired even if it does something else
	if len(a)*len(b) > maxPairs {
		return nil
	}
	shift := usualShift(a, b)
	gain := func(i, j int) float64 {
		gain := resemblance(a[i], b[j]) - leastResemblance
		if int64(b[j].Line)-int64(a[i].Line) == shift {
			gain += inPlace
		}
		return gain
	}
	best := make([][]float64, len(a)+1) // for a[i:] and b[j:]
	for i := len(a); i >= 0; i-- {
		best[i] = make([]float64, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+gain(i, j))
		}
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch best[i][j] {
		case best[i+1][j]:
			i++
		case best[i][j+1]:
			j++
		default:
			pairs, i, j = append(pairs, linePair{a[i], b[j]}), i+1, j+1
		}
	}
	return pairs
}

// usualShift returns by how many lines most of a function has moved.
func usualShift(a, b []*line) (shift int64) {
	votes := map[int64]float64{0: 0.1}
	for _, from := range a {
		for _, to := range b {
			by, r := int64(to.Line)-int64(from.Line), resemblance(from, to)
			votes[by] += r * r
			if votes[by] > votes[shift] {
				shift = by
			}
		}
	}
	return shift
}

// pairMoved pairs lines that do the same in the same time, wherever they are. It takes those that are not
// yet paired, and marks its choices as paired.
func pairMoved(lines [2][]*line, paired map[*line]bool, judge *lineJudge) (pairs []linePair) {
	var free [2][]*line
	for side := range lines {
		free[side] = slices.DeleteFunc(slices.Clone(lines[side]), func(l *line) bool { return paired[l] })
		slices.SortStableFunc(free[side], func(a, b *line) int { return cmp.Compare(b.weight(), a.weight()) })
		free[side] = free[side][:min(len(free[side]), int(math.Sqrt(maxPairs)))]
	}
	for _, a := range free[0] {
		var best *line
		for _, b := range free[1] {
			if paired[b] || a.traits.likeness(b.traits) < 0.5 || judge.anyChanged(linePair{a, b}) {
				continue
			}
			// Any two lines that take next to no time would seem the same.
			matters := judge.anyChanged(linePair{a, nil}) || judge.anyChanged(linePair{nil, b})
			if matters && (best == nil || resemblance(a, b) > resemblance(a, best)) {
				best = b
			}
		}
		if best != nil {
			paired[a], paired[best], pairs = true, true, append(pairs, linePair{a, best})
		}
	}
	return pairs
}
