package pprof

import (
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Write writes the profile of the recordings that were replayed into p. The warnings become its comments.
func (p *Profile) Write(w io.Writer, runs []*stats.Run, warnings []string) error {
	out := &profile.Profile{
		SampleType: []*profile.ValueType{
			operations: {Type: "operations", Unit: "count"}, gpuTime: {Type: "gpu", Unit: "nanoseconds"},
			waitTime: {Type: "wait", Unit: "nanoseconds"}, idleTime: {Type: "idle", Unit: "nanoseconds"},
		},
		DefaultSampleType: "gpu",
		PeriodType:        &profile.ValueType{Type: "gpu", Unit: "nanoseconds"},
		Mapping:           []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: p.hasCode, HasLineNumbers: p.hasCode}},
	}
	if !p.hasCode {
		out.SampleType = out.SampleType[:waitTime]
	}
	for _, run := range runs {
		out.TimeNanos, out.DurationNanos = run.Start, max(out.DurationNanos, run.End-run.Start)
	}
	for _, warning := range warnings {
		out.Comments = append(out.Comments, display.Printable(warning))
	}

	places := locations{out: out, byFrame: map[event.Frame]*profile.Location{}, functions: map[event.Frame]*profile.Function{}}
	label := map[string][]string{"estimated": {"true"}}
	var total, estimated [valueKinds]int64
	samples := p.estimate()
	// GPU work comes first, since pprof's -traces lists the samples whose chosen value is 0 too.
	slices.SortStableFunc(samples, func(a, b *sample) int { return int(min(b.values[gpuTime], 1) - min(a.values[gpuTime], 1)) })
	for _, s := range samples {
		values := s.values[:len(out.SampleType)]
		if !slices.ContainsFunc(values, func(v int64) bool { return v != 0 }) {
			continue
		}
		sample := &profile.Sample{Value: values, Location: places.ofSample(s)}
		for kind, value := range values {
			total[kind] += value
			if s.estimated {
				sample.Label, estimated[kind] = label, estimated[kind]+value
			}
		}
		out.Sample = append(out.Sample, sample)
	}
	for _, kind := range []int{gpuTime, idleTime} {
		if estimated[kind] > 0 {
			out.Comments = append(out.Comments, fmt.Sprintf("The code behind %s of the %s time is estimated. Those samples have the tag estimated=true.",
				display.Share(estimated[kind], total[kind]), map[int]string{gpuTime: "GPU", idleTime: "idle"}[kind]))
		}
	}
	p.addMemory(out, &places, runs)
	return out.Write(w)
}

// locations adds each location and function to a profile once.
type locations struct {
	out       *profile.Profile
	byFrame   map[event.Frame]*profile.Location
	functions map[event.Frame]*profile.Function // by a frame without its line
}

// ofSample returns a sample's locations, from the innermost. Its frames come between its process and its ranges,
// because a range such as an operator's lies within the code that called the operator.
func (l *locations) ofSample(s *sample) (list []*profile.Location) {
	n := s.leaf
	for ; n.parent != nil && !n.isProcess; n = n.parent {
		list = append(list, l.of(event.Frame{Function: n.name}))
	}
	list = append(list, l.ofCode(s.code)...)
	for ; n.parent != nil; n = n.parent {
		list = append(list, l.of(event.Frame{Function: n.name}))
	}
	return list
}

// ofCode returns a stack's locations, from the innermost. code may be nil.
func (l *locations) ofCode(code *event.Stack) (list []*profile.Location) {
	if code == nil {
		return nil
	}
	for _, frame := range code.Frames {
		list = append(list, l.of(frame))
	}
	if code.Truncated {
		list = append(list, l.of(event.Frame{Function: "(frames left out)"}))
	}
	return list
}

func (l *locations) of(frame event.Frame) *profile.Location {
	location := l.byFrame[frame]
	if location != nil {
		return location
	}
	key := event.Frame{Function: frame.Function, File: frame.File}
	if l.functions[key] == nil {
		// Given a SystemName as well, pprof would take what is in brackets for C++, and remove it.
		l.functions[key] = &profile.Function{ID: uint64(len(l.functions) + 1), Name: display.Printable(frame.Function), Filename: display.Printable(frame.File)}
		l.out.Function = append(l.out.Function, l.functions[key])
	}
	location = &profile.Location{ID: uint64(len(l.byFrame) + 1), Mapping: l.out.Mapping[0], Line: []profile.Line{{Function: l.functions[key], Line: int64(frame.Line)}}}
	l.byFrame[frame], l.out.Location = location, append(l.out.Location, location)
	return location
}
