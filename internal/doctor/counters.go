package doctor

import (
	"strings"

	"github.com/gpuspan/gpuspan/internal/device"
)

// checkCounters tries the first GPU's counters. Tracing does not need them, so it never fails.
func checkCounters(library string, cudaWorks bool, report func(Check)) {
	if !cudaWorks || strings.EqualFold(library, "off") {
		report(Check{Subject: "counters", Verdict: Skipped, Found: "they need a working GPU, and CUPTI"})
		return
	}
	support := device.Check(library)
	report(optional("gauges", "NVML gives the GPU's SM, tensor and DRAM use", "the metrics will lack SM, tensor and DRAM use: ", support.Means,
		"--counters measures them in another way"))
	report(optional("counters", "--counters can sample the GPU's hardware counters", "--counters cannot sample the hardware counters: ", support.Counters,
		"everything else works without them"))
}

// optional makes the Check of a feature. If err has no fix after a semicolon, the argument otherwise is the fix.
func optional(subject, works, lacks string, err error, otherwise string) Check {
	if err == nil {
		return Check{Subject: subject, Found: works}
	}
	check := failure(subject, lacks+strings.TrimSuffix(err.Error(), "; run gpuspan doctor"), otherwise)
	check.Verdict = Warning
	return check
}
