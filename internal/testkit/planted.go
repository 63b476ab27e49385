package testkit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Faults are those of planted.cu and planted.py in test/gpu/programs, with a regular expression
// that the evidence for each must match.
var Faults = map[string]string{
	"healthy":         "",
	"launch-bound":    "gaps of",
	"sync-in-loop":    `mostly in "step"`,
	"pageable-copies": "GB/s",
	"recompilation":   "loaded",
	"outlier-step":    `^1 of \d+ steady steps .* Step 2[45] took`, // a pause before a step's first launch belongs to the step before
	"slow-rank":       `In rank 1, "step"`,
}

// CheckFirstFinding checks that the report on a recording begins with the planted fault.
func CheckFirstFinding(t *testing.T, gpuspan, fault string, recordings ...string) {
	t.Helper()
	type finding struct {
		Kind, Evidence string
		Stake          int `json:"stake_ns"`
	}
	var report struct{ Findings []finding }
	r := Run(t, Command(t, gpuspan, append([]string{"report", "--json"}, recordings...)...)).Succeeded(t)
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatal(err)
	}
	found := report.Findings
	// planted.py computes in fp32, which is a true finding beside the planted one.
	if strings.HasSuffix(recordings[0], "pytorch-"+fault+".gpuspan") {
		found = slices.DeleteFunc(found, func(f finding) bool { return f.Kind == "slow-math" })
	}
	t.Logf("%+v", found)
	if fault == "healthy" && len(found) > 0 || fault != "healthy" && (len(found) == 0 || found[0].Kind != fault || !regexp.MustCompile(Faults[fault]).MatchString(found[0].Evidence)) {
		t.Errorf("want %s first", fault)
	}
}

// CheckDiff takes two recordings of planted.cu when healthy, and one with a kernel made 20% slower.
func CheckDiff(t *testing.T, gpuspan, healthy, again, slower string) {
	t.Helper()
	diff := func(args ...string) Result { return Run(t, Command(t, gpuspan, append([]string{"diff"}, args...)...)) }
	r := diff("--fail-above=5", healthy, again).Succeeded(t)
	if strings.Contains(r.Stdout, "slower") {
		t.Errorf("two runs of the same code differ:\n%s", r.Stdout)
	}
	r = diff("--fail-above=5%", healthy, slower)
	t.Log("\n" + r.Stdout + r.Stderr)
	// The kernel is a little under half of the step.
	if r.State.ExitCode() != 1 || strings.Contains(r.Stdout, "attention") {
		t.Errorf("it ended with %v", r.State)
	}
	r.Prints(t, `^B is (8|9|10)\.\d% slower: a step takes .*\nThe largest change is "feed_forward"`)
	r.Says(t, "% slower", "feed_forward")
	diff("--fail-above=15", healthy, slower).Succeeded(t)
	diff("--fail-above=5", slower, healthy).Succeeded(t)
}
