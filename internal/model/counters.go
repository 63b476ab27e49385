package model

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// keptSamples is the least number of samples that a CounterHistory keeps, which covers about a minute.
// It holds at most twice as many.
const keptSamples = 1 << 16

// minCoverage is the least share of a time that whole samples must cover, for their mean to stand for that time
// if some samples are missing.
const minCoverage = 0.5

// Use says how much of a GPU was in use. Each value is from 0 to 1, as in [event.CounterSample].
type Use struct{ SMActive, TensorActive, DRAMThroughput, SMIssue float64 }

// UseOf returns a sample's values.
func UseOf(s *event.CounterSample) Use {
	return Use{float64(s.SMActive) / 1000, float64(s.TensorActive) / 1000, float64(s.DRAMThroughput) / 1000, float64(s.SMIssue) / 1000}
}

// Plus returns u + weight × other.
func (u Use) Plus(other Use, weight float64) Use {
	return Use{
		u.SMActive + weight*other.SMActive, u.TensorActive + weight*other.TensorActive,
		u.DRAMThroughput + weight*other.DRAMThroughput, u.SMIssue + weight*other.SMIssue,
	}
}

// Explained reports whether work that ran for a share of some time can account for how active the SMs were in it.
func (u Use) Explained(busy float64) bool { return u.SMActive <= busy+0.1 }

// A CounterHistory holds a GPU's recent samples of its counters.
type CounterHistory struct{ samples []summedSample }

// A summedSample has the sums of all samples before it, so that the mean over any time takes one subtraction.
type summedSample struct {
	event.CounterSample
	before sampleSums
}

// sampleSums holds nanoseconds, and values times nanoseconds. They may wrap around, since only differences are used.
type sampleSums struct{ time, sm, tensor, dram, issue uint64 }

func (s *summedSample) after() sampleSums {
	ns, b := uint64(s.End-s.Start), s.before
	return sampleSums{
		b.time + ns, b.sm + ns*uint64(s.SMActive), b.tensor + ns*uint64(s.TensorActive),
		b.dram + ns*uint64(s.DRAMThroughput), b.issue + ns*uint64(s.SMIssue),
	}
}

// add leaves out samples that are empty, out of order or out of range, which only a damaged recording has.
func (h *CounterHistory) add(samples []event.CounterSample) {
	for _, s := range samples {
		next := summedSample{CounterSample: s}
		if len(h.samples) > 0 {
			last := &h.samples[len(h.samples)-1]
			if s.Start < last.End {
				continue
			}
			next.before = last.after()
		}
		if s.Start < 0 || s.End <= s.Start || max(s.SMActive, s.TensorActive, s.DRAMThroughput, s.SMIssue) > 1000 {
			continue
		}
		if len(h.samples) == 2*keptSamples {
			h.samples = slices.Delete(h.samples, 0, keptSamples)
		}
		h.samples = append(h.samples, next)
	}
}

// Empty reports whether there has been no sample.
func (h *CounterHistory) Empty() bool { return len(h.samples) == 0 }

// within returns the samples that lie wholly between two times.
func (h *CounterHistory) within(start, end int64) []summedSample {
	first, _ := slices.BinarySearchFunc(h.samples, start, func(s summedSample, t int64) int { return cmp.Compare(s.Start, t) })
	rest := h.samples[first:]
	n, found := slices.BinarySearchFunc(rest, end, func(s summedSample, t int64) int { return cmp.Compare(s.End, t) })
	if found {
		n++
	}
	return rest[:n]
}

// Each calls f with every sample that lies wholly between two times.
func (h *CounterHistory) Each(start, end int64, f func(*event.CounterSample)) {
	samples := h.within(start, end)
	for i := range samples {
		f(&samples[i].CounterSample)
	}
}

// Mean returns the GPU's use between two times. Only samples that lie wholly between them count, so nothing that ran
// before or after has a part in it. The result is false if those samples cover too little of the time.
func (h *CounterHistory) Mean(start, end int64) (Use, bool) {
	samples := h.within(start, end)
	if len(samples) == 0 {
		return Use{}, false
	}
	from, to := samples[0].before, samples[len(samples)-1].after()
	ns := float64(to.time - from.time)
	// A time of two or three samples' length may hold only one whole sample, although none is missing.
	whole, edges := float64(end-start), 2*ns/float64(len(samples))
	isEnough := ns >= minCoverage*whole || whole-ns <= edges
	mean := func(sum uint64) float64 { return float64(sum) / ns / 1000 }
	return Use{mean(to.sm - from.sm), mean(to.tensor - from.tensor), mean(to.dram - from.dram), mean(to.issue - from.issue)}, isEnough
}
