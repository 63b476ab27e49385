package test

import (
	"path/filepath"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func rankRecordings(name string) []string {
	paths, _ := filepath.Glob("testdata/ranks/" + name + "-?.gpuspan")
	return paths
}

func TestRecordedRanksNameTheCulpritAndShareTheirTraces(t *testing.T) {
	for _, j := range testkit.RankJobs {
		t.Run(j.Name, func(t *testing.T) {
			j.CheckReport(t, gpuspan, 1, rankRecordings(j.Name)...)
			j.CheckTraces(t, replay(t, rankRecordings(j.Name)...).Spans)
		})
	}
}
