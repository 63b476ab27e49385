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
				out.Sample = append(out.Sample, &profile.Sample{Value: values, Location: places.ofSample(p.sampleOf(a, h))})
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

func (p *Profile) sampleOf(a *model.Account, h model.Holding) *sample {
	parent := p.process(a.Process)
	if h.Range != "" {
		parent = p.push(parent, h.Range)
	}
	return &sample{sampleKey: sampleKey{leaf: p.push(parent, a.Name()), code: h.Stack}}
}
