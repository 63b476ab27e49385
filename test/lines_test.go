package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestEveryAnswerNamesTheLineAndOnlyTerminalsShowItsSource(t *testing.T) {
	library, path := faultyCUPTI(t, t.TempDir(), 0), filepath.Join(t.TempDir(), "run.gpuspan")
	python := testkit.Tool(t, "python", "python/bin/python3")
	job := testkit.Start(t, gpuspan, []string{"FAULT="}, "--endpoint", "none", "-o", path, "--cupti", library, python, "testdata/starved.py", library)
	job.Expect("waiting")
	testkit.Eventually(t, "the line that waits for input", func() bool {
		status := job.Ctl("status")
		return strings.Contains(status, "away from CUDA") && strings.Contains(status, "testdata/starved.py:23")
	})
	const culprit = "starved.py:14, time.sleep(0.03) # private, "
	job.Finish().Succeeded(t).Says(t, "1. Starved", culprit, "a step, sleeping")
	cli(t, "report", path).Succeeded(t).Prints(t, `starved\.py:14, time\.sleep\(0\.03\) # private, `, "Lines of code, per steady step")
	for _, format := range []string{"json", "csv", "html"} {
		output := cli(t, "report", "--format", format, "-o", "-", path).Succeeded(t).Stdout
		if !strings.Contains(output, "starved.py:14") || strings.Contains(output, "time.sleep") {
			t.Errorf("the %s lacks the line, or has its source", format)
		}
	}
}
