package spans

import (
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/analysis"
)

// addFindings adds an event for each finding, at the end of s.
func addFindings(s *exporter.Span, findings []analysis.Finding) {
	for _, f := range findings {
		a := exporter.Attributes(nil).String("gpuspan.finding.kind", f.Kind).String("gpuspan.finding.title", f.Title).
			String("gpuspan.finding.evidence", f.Evidence).String("gpuspan.finding.advice", f.Advice).
			String("gpuspan.finding.where", f.Where()).Int("gpuspan.finding.stake_ns", f.Stake)
		if f.BytesPerStep > 0 {
			a = a.Int("gpuspan.finding.bytes_per_step", f.BytesPerStep)
		}
		if f.BytesPerSecond > 0 {
			a = a.Int("gpuspan.finding.bytes_per_second", f.BytesPerSecond)
		}
		if f.PerStep > 0 {
			a = a.Int("gpuspan.finding.per_step_ns", f.PerStep)
		}
		a = flag(optional(site(a, f.Stack), "gpuspan.thread.state", f.State), "gpuspan.code.after", f.After)
		if f.Stack != nil {
			a = optional(a, "code.stacktrace", stackText(f.Stack))
		}
		s.Events = append(s.Events, exporter.Event{Name: "finding: " + f.Kind, Time: s.End, Attributes: a})
	}
}
