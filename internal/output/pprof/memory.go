package pprof

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

var memoryTypes = [model.Stores]string{"memory", "tensors", "pinned", "managed"}

// addMemory adds a type of sample for each store that was used. Its samples are what each account held at its peak.
func (p *Profile) addMemory(out *profile.Profile, places *locations, runs []*stats.Run) {
	var columns [model.Stores]int // the position of each store's values, or 0
	for _, run := range runs {
		if run.Command == nil {
			continue
		}
		for _, a := range run.Command.Accounts {
			if len(a.AtPeak) > 0 && columns[a.Store] == 0 {
				columns[a.Store] = len(out.SampleType)
				out.SampleType = append(out.SampleType, &profile.ValueType{Type: memoryTypes[a.Store], Unit: "bytes"})
			}
			const warning = "Some allocations were not seen, so the samples of memory are lower bounds."
			if a.Incomplete && !slices.Contains(out.Comments, warning) {
				out.Comments = append(out.Comments, warning)
			}
			for _, h := range a.AtPeak {
				values := make([]int64, columns[a.Store]+1)
				values[columns[a.Store]] = h.Bytes
				out.Sample = append(out.Sample, &profile.Sample{Value: values, Location: p.locate(places, a, h)})
				if h.Stack != nil {
					out.Mapping[0].HasFilenames, out.Mapping[0].HasLineNumbers = true, true
				}
			}
		}
	}
	for _, s := range out.Sample {
		s.Value = slices.Concat(s.Value, make([]int64, len(out.SampleType)-len(s.Value)))
	}
}

// locate makes the code innermost, as in a profile of a heap, so that pprof's -top lists the code and not the account.
func (p *Profile) locate(places *locations, a *model.Account, h model.Holding) []*profile.Location {
	parent := p.push(p.process(a.Process), a.Name())
	if h.Range != "" {
		parent = p.push(parent, h.Range)
	}
	return append(places.ofCode(h.Stack), places.ofSample(&sample{sampleKey: sampleKey{leaf: parent}})...)
}
