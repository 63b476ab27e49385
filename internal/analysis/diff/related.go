package diff

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file decides whether two runs are of one program.

const (
	// minShared is the share of GPU time below which two runs have almost no work in common.
	minShared = 0.1
	// Programs that use one framework share many kernels by name, so it takes more of those to relate them.
	minSharedByName = 0.5
	// Fewer names than this prove little, whether two programs share them or not.
	minDistinct = 4
)

func byShape(key stats.VariantKey) stats.VariantKey { return key }
func byName(key stats.VariantKey) stats.VariantKey  { return stats.VariantKey{Name: key.Name} }

// kernelTimes returns the time of each kernel. Every program copies, so copies count only if there is nothing else.
func kernelTimes(t *stats.Tables, identity func(stats.VariantKey) stats.VariantKey) map[stats.VariantKey]int64 {
	kernels, others := map[stats.VariantKey]int64{}, map[stats.VariantKey]int64{}
	for key, v := range t.Variants() {
		if v.Class == stats.Compute {
			kernels[identity(key)] += v.Sum
		} else {
			others[identity(key)] += v.Sum
		}
	}
	if len(kernels) == 0 {
		return others
	}
	return kernels
}

func rangeTimes(t *stats.Tables) map[string]int64 {
	times := map[string]int64{}
	for _, row := range t.RangesByName() {
		if row.Source != naming.Compiler {
			times[row.Pattern] += row.Whole.Host.Sum + row.Partial.Host.Sum
		}
	}
	return times
}

// overlap gives each key its share of each run's time, and adds up the lesser of the two shares.
func overlap[K comparable](a, b map[K]int64) (shared float64) {
	total := func(times map[K]int64) (sum float64) {
		for _, ns := range times {
			sum += float64(ns)
		}
		return max(sum, 1)
	}
	totalA, totalB := total(a), total(b)
	for key, ns := range a {
		shared += min(float64(ns)/totalA, float64(b[key])/totalB)
	}
	return shared
}

func inBoth[K comparable](a, b map[K]int64) (n int) {
	for key := range a {
		if b[key] > 0 {
			n++
		}
	}
	return n
}

func sharedWork(a, b *stats.Tables, identity func(stats.VariantKey) stats.VariantKey) float64 {
	return overlap(kernelTimes(a, identity), kernelTimes(b, identity))
}

// work returns the tables of the run's steady steps, if those are nearly all of its work, or else of the whole run.
func (s *Side) work() *stats.Tables {
	if s.steady == nil || s.phased {
		return &s.tables
	}
	return &s.steady.Tables
}

// whyUnrelated returns "" unless the runs are of different programs that share almost no steady work.
func whyUnrelated(a, b *Side) string {
	kernelsA, kernelsB := kernelTimes(&a.tables, byName), kernelTimes(&b.tables, byName)
	rangesA, rangesB := rangeTimes(&a.tables), rangeTimes(&b.tables)
	if len(kernelsA)+len(rangesA) == 0 || len(kernelsB)+len(rangesB) == 0 {
		return ""
	}
	jobA, jobB := a.Runs[0].Command.Job, b.Runs[0].Command.Job
	if jobA.Program == jobB.Program && job.NamesOneProgram(jobA.Program) {
		// Names such as main.py and a.out are common, so the name alone does not settle it.
		few := max(len(kernelsA)+len(rangesA), len(kernelsB)+len(rangesB)) < minDistinct
		if few || overlap(kernelsA, kernelsB) > 0 || overlap(rangesA, rangesB) > 0 {
			return ""
		}
		return fmt.Sprintf("the runs are unrelated: both programs are called %s, but they have no kernel or range in common", quoted(jobA.Program))
	}
	shared, what := overlap(rangesA, rangesB), "time in ranges"
	if len(kernelsA) > 0 && len(kernelsB) > 0 {
		namedA, namedB := kernelTimes(a.work(), byName), kernelTimes(b.work(), byName)
		if overlap(namedA, namedB) >= minSharedByName && inBoth(namedA, namedB) >= minDistinct {
			return ""
		}
		shared, what = sharedWork(a.work(), b.work(), byShape), "steady GPU work"
	}
	if shared >= minShared {
		return ""
	}
	programs := quoted(jobA.Program) + " and " + quoted(jobB.Program)
	if jobA.Program == jobB.Program {
		programs = "the two programs that " + quoted(jobA.Program) + " ran"
	}
	return fmt.Sprintf("the runs are unrelated: %s share %.0f%% of their %s", programs, 100*shared, what)
}
