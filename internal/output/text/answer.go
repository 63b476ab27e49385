package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// namedLoops is how many loops other than the main one the answer names.
	namedLoops = 2
	// minorShare leaves out of the answer what took less than one part in this many of the main loop's time.
	minorShare = 20
)

// describeAnswer says, in printable lines, how long a step takes and why. It has none without GPU work.
func describeAnswer(a *analysis.Answer, narrowed bool) []string {
	if a.Steady == nil {
		return describeLoopless(a.Processes, narrowed)
	}
	l := &a.Steady.Loop
	main := slices.DeleteFunc(slices.Clone(a.Steps), func(l analysis.Loop) bool { return !l.Main })
	first := fmt.Sprintf("%s: %s.", describeSteps(l), describeSplit(&l.Split))
	switch {
	case len(main) > 1:
		first = fmt.Sprintf("Across %d %s, %s", len(main), peersOf(&main[0]), first)
	case len(a.Processes) > 1:
		first = display.Printable(l.Process) + ": " + first
	}
	if l.WarmUp > 0 {
		first += " Warm-up " + display.Duration(l.WarmUp) + "."
	}
	lines := []string{first, describeSpread(main), strings.Join(describeAsides(a, &main[0]), " ")}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func describeScope(s *analysis.Scope) string {
	text := "Narrowed to the time"
	if s.Range != "" {
		text = `Narrowed to the range "` + display.Label(s.Range) + `"`
	}
	if s.From > 0 {
		text += " from " + time.Duration(s.From).String()
	}
	if s.To > 0 {
		text += " until " + time.Duration(s.To).String()
	}
	switch {
	case s.Work.End > 0 && (s.From >= s.Work.End || s.To > 0 && s.To <= s.Work.Start):
		return fmt.Sprintf("%s. There is no GPU work in it; the run's work is from %s to %s.", text, seconds(s.Work.Start), seconds(s.Work.End))
	case s.Range != "" && s.Work.End > 0:
		return text + ". Only the GPU's time in that range counts."
	}
	return text + "."
}

func peersOf(l *analysis.Loop) string {
	if l.Rank != nil {
		return "ranks"
	}
	return "processes"
}

// describeSteps gives the mean, since that is what the parts add up to, and the median too if it is not the same.
func describeSteps(l *analysis.Loop) string {
	steps := display.Counted(l.Count, "step") + " of " + display.Duration(l.Mean)
	if max(l.Mean-l.P50, l.P50-l.Mean) > l.Mean/minorShare {
		return fmt.Sprintf("%s on average (median %s, p99 %s)", steps, display.Duration(l.P50), display.Duration(l.P99))
	}
	return fmt.Sprintf("%s (p99 %s)", steps, display.Duration(l.P99))
}

// describeSpread names the ranks at the extremes, if the ranks differ.
func describeSpread(main []analysis.Loop) string {
	var parts []string
	for _, figure := range []struct {
		name string
		of   func(analysis.Loop) int64
	}{
		{"a step takes", func(l analysis.Loop) int64 { return l.Mean }},
		{"the GPU is busy for", func(l analysis.Loop) int64 { return l.Busy }},
	} {
		order := func(a, b analysis.Loop) int { return cmp.Compare(figure.of(a), figure.of(b)) }
		least, most := slices.MinFunc(main, order), slices.MaxFunc(main, order)
		if figure.of(most)-figure.of(least) > most.Mean/minorShare {
			parts = append(parts, fmt.Sprintf("%s %s in %s and %s in %s", figure.name,
				display.Duration(figure.of(least)), least.Process, display.Duration(figure.of(most)), most.Process))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return display.Printable("They differ: " + strings.Join(parts, "; ") + ".")
}

// describeAsides returns a sentence each on the interruptions, the other loops and the time after the main loop.
func describeAsides(a *analysis.Answer, first *analysis.Loop) (sentences []string) {
	l := &a.Steady.Loop
	minor := l.Mean * int64(first.SteadyCount) / minorShare
	switch {
	case l.Interruptions == 1:
		sentences = append(sentences, "1 interruption took "+display.Duration(l.Interrupted)+".")
	case l.Interruptions > 1:
		sentences = append(sentences, fmt.Sprintf("%s took %s, the longest %s.",
			display.Counted(l.Interruptions, "interruption"), display.Duration(l.Interrupted), display.Duration(l.LongestInterruption)))
	}
	if lengthOf(&l.After) > max(minor, 2*l.Mean) {
		sentences = append(sentences, fmt.Sprintf("After the last step came %s, with the GPU busy for %s.", display.Duration(lengthOf(&l.After)), display.Duration(l.After.Busy)))
	}
	var others []string
	for _, other := range a.Steps {
		// The other ranks' further loops are much like the first one's.
		repeats := other.Process != first.Process && slices.ContainsFunc(a.Steps, func(l analysis.Loop) bool { return l.Main && l.Process == other.Process })
		if other.Main || repeats || other.Mean*int64(other.SteadyCount) < minor {
			continue
		}
		text := display.Counted(other.Count, "step") + " of " + display.Duration(other.Mean)
		switch {
		case other.Process != first.Process:
			text += " in " + display.Printable(other.Process)
		case other.Range != "":
			text += ` ("` + display.Label(other.Range) + `")`
		case other.End <= first.Start:
			text += " before it"
		}
		others = append(others, text)
	}
	if len(others) > namedLoops {
		others = append(others[:namedLoops], fmt.Sprint("and ", len(others)-namedLoops, " more"))
	}
	if len(others) > 0 {
		sentences = append(sentences, display.Agreeing(uint64(len(others)), "Another loop: ", "Other loops: ")+strings.Join(others, ", ")+".")
	}
	return sentences
}

func describeLoopless(processes []analysis.Process, narrowed bool) []string {
	if len(processes) == 0 {
		return nil
	}
	p, whose, extent := &processes[0], "", "from the first GPU work to the last"
	if len(processes) > 1 {
		whose = fmt.Sprintf("In %s, the busiest of %d processes, ", display.Printable(p.Name), len(processes))
	}
	if narrowed {
		extent = "in all"
	}
	return []string{fmt.Sprintf("No steady steps were found. %s%s %s: %s.", whose, display.Duration(p.Span), extent, describeSplit(&p.Split))}
}

func lengthOf(s *analysis.Split) int64 { return s.Busy + idleOf(s) + s.Idle[model.Untraced.String()] }

func idleOf(s *analysis.Split) (ns int64) {
	for cause := range model.Untraced {
		ns += s.Idle[cause.String()]
	}
	return ns
}

// describeSplit gives all parts in the unit and to the decimals of their sum, rounded so that they add up to it.
func describeSplit(s *analysis.Split) string {
	whole := scaleOf(lengthOf(s))
	parts := whole.share(whole.round(lengthOf(s)), []int64{s.Busy, idleOf(s), s.Idle[model.Untraced.String()]})
	busy := whole.format(parts[0])
	if parts[0] == 0 && s.Busy > 0 {
		busy = display.Duration(s.Busy)
	}
	text := fmt.Sprintf("GPU busy %s, idle %s", busy, whole.format(parts[1]))

	causes := make([]model.Cause, model.Untraced)
	for i := range causes {
		causes[i] = model.Cause(i)
	}
	slices.SortStableFunc(causes, func(a, b model.Cause) int { return cmp.Compare(s.Idle[b.String()], s.Idle[a.String()]) })
	var times []int64
	for _, cause := range causes {
		times = append(times, s.Idle[cause.String()])
	}
	var named []string
	for i, digits := range whole.share(parts[1], times) {
		if digits > 0 {
			named = append(named, causes[i].String()+" "+whole.format(digits))
		}
	}
	if len(named) > 0 {
		text += " (" + strings.Join(named, ", ") + ")"
	}
	if parts[2] > 0 {
		text += ", untraced " + whole.format(parts[2])
	}
	return text
}

// A scale is the unit and the decimals with which [display.Duration] shows some time.
type scale struct {
	unit     string
	decimals int
	digit    float64 // the nanoseconds that the last digit stands for
}

func scaleOf(ns int64) scale {
	number, unit, _ := strings.Cut(display.Duration(ns), " ")
	_, fraction, _ := strings.Cut(number, ".")
	power := 3*slices.Index([]string{"ns", "µs", "ms", "s"}, unit) - len(fraction)
	return scale{unit, len(fraction), math.Pow10(power)}
}

// round returns the digits that [display.Duration] shows for the time that s is the scale of.
func (s scale) round(ns int64) (digits int64) {
	number, _, _ := strings.Cut(display.Duration(ns), " ")
	_, _ = fmt.Sscan(strings.TrimLeft(strings.Replace(number, ".", "", 1), "0"), &digits)
	return digits
}

// share rounds each part down, and then those that lost most up, until they add up to total.
func (s scale) share(total int64, parts []int64) []int64 {
	digits, lost := make([]int64, len(parts)), make([]float64, len(parts))
	for i, ns := range parts {
		whole, fraction := math.Modf(float64(ns) / s.digit)
		digits[i], lost[i] = int64(whole), fraction
		total -= digits[i]
	}
	for ; total > 0; total-- {
		i := slices.Index(lost, slices.Max(lost))
		digits[i]++
		lost[i]--
	}
	return digits
}

func (s scale) format(digits int64) string {
	if digits == 0 {
		return "0 " + s.unit
	}
	return fmt.Sprintf("%.*f %s", s.decimals, float64(digits)/math.Pow10(s.decimals), s.unit)
}
