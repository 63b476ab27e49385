package stats

import (
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file estimates which code made the launches that have no stack.

const (
	// A shape with fewer launches than this that could have been picked at random is rare. It may well have no sample.
	minCommonShape = 64
	// A kernel's rare shapes are estimated together if they have this many samples, as they do when a sequence grows.
	minPooledSamples = 16
	// Work without a sample goes to its kernel's only known line if the kernel's other shapes have this many samples,
	// or if the kernel has a stack for this many times as many launches as lack one.
	minSamplesOfOneLine, minKnownRatio = 8, 4
)

// A Share is the part of some work that one stack is estimated to have launched. The shares of one [Origin]
// add up to 1, both in their counts and in their times.
type Share struct {
	Stack       *event.Stack // as from [Tables.SharedStack]
	Count, Time float64
	Variance    float64 // of Time, by how many samples there were
}

// Divide divides a count and a time among shares, such that the parts add up exactly, and passes on each part.
func Divide(shares []Share, count uint64, ns int64, part func(stack *event.Stack, count uint64, ns int64)) {
	var sum Share
	var given amount
	for i, s := range shares {
		sum.Count, sum.Time = sum.Count+s.Count, sum.Time+s.Time
		next := amount{min(uint64(math.Round(sum.Count*float64(count))), count), min(int64(math.Round(sum.Time*float64(ns))), ns)}
		if i == len(shares)-1 {
			next = amount{count, ns}
		}
		part(s.Stack, next.count-given.count, next.time-given.time)
		given = next
	}
}

// A sample is some launches that have the same stack.
type sample struct {
	stack *event.Stack
	amount
}

// evidence is what is known of one origin's launches.
type evidence struct {
	Origin
	missing          uint64   // how many have no stack
	byChance, others []sample // those that have one
}

func (e *evidence) isRare() bool { return e.missing+launchesIn(e.byChance) < minCommonShape }

func launchesIn(samples []sample) (n uint64) {
	for _, s := range samples {
		n += s.count
	}
	return n
}

// Shares says which code launched the work that has no stack. It leaves out each origin of which that cannot be
// estimated. It is empty unless the tables are detailed, and it is meant to be called once, when the run has ended.
func (t *Tables) Shares() map[Origin][]Share {
	shares := map[Origin][]Share{}
	for _, shapes := range t.evidenceByKernel() {
		var rare, all []sample
		var missing, byChance uint64
		for _, e := range shapes {
			all, missing, byChance = append(append(all, e.byChance...), e.others...), missing+e.missing, byChance+launchesIn(e.byChance)
			if e.isRare() {
				rare = append(rare, e.byChance...)
			}
		}
		var pooled, ofOneLine []Share
		if launchesIn(rare) >= minPooledSamples {
			pooled = sharesOf(rare)
		}
		if haveOneSite(all) && (byChance >= minSamplesOfOneLine || launchesIn(all) >= minKnownRatio*missing) {
			ofOneLine = sharesOf(all)
		}
		for _, e := range shapes {
			switch {
			case e.missing == 0:
			case pooled != nil && e.isRare():
				shares[e.Origin] = pooled
			case len(e.byChance) > 0:
				shares[e.Origin] = sharesOf(e.byChance)
			case ofOneLine != nil:
				shares[e.Origin] = ofOneLine
			}
		}
	}
	return shares
}

// evidenceByKernel returns, for each kernel and route, the evidence on each of its shapes.
func (t *Tables) evidenceByKernel() map[VariantKey][]*evidence {
	kernels, origins := map[VariantKey][]*evidence{}, map[Origin]*evidence{}
	for number, a := range t.code.byUse {
		u := &t.uses.all[number]
		if a.count == 0 || u.Variant == nil || u.route == unknownRoute || u.Variant.Name == otherNames {
			continue
		}
		e := origins[u.Origin]
		if e == nil {
			e = &evidence{Origin: u.Origin}
			key := VariantKey{Name: u.Variant.Name, Full: u.Variant.Full, HostMemory: u.Variant.HostMemory, size: int(u.route)}
			origins[u.Origin], kernels[key] = e, append(kernels[key], e)
		}
		switch {
		case u.stack == nil:
			e.missing += a.count
		case u.byChance:
			e.byChance = append(e.byChance, sample{u.stack, a})
		default:
			e.others = append(e.others, sample{u.stack, a})
		}
	}
	return kernels
}

func haveOneSite(samples []sample) bool {
	return len(samples) > 0 && !slices.ContainsFunc(samples, func(s sample) bool { return model.SiteOf(s.stack) != model.SiteOf(samples[0].stack) })
}

// sharesOf divides time as the samples' time is divided, since launches of one shape may differ in their arguments.
func sharesOf(samples []sample) (shares []Share) {
	var count, time float64
	for _, s := range samples {
		count, time = count+float64(s.count), time+float64(max(s.time, 1))
	}
	positions := map[*event.Stack]int{}
	for _, s := range samples {
		i, known := positions[s.stack]
		if !known {
			i, positions[s.stack], shares = len(shares), len(shares), append(shares, Share{Stack: s.stack})
		}
		shares[i].Count += float64(s.count) / count
		shares[i].Time += float64(max(s.time, 1)) / time
	}
	for i := range shares {
		p := (shares[i].Time*count + 1) / (count + 2) // a few samples that agree leave some doubt
		shares[i].Variance = p * (1 - p) / count
	}
	return shares
}
