package text

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func TestRecordingsThatAreNotOneWholeJobAreSaid(t *testing.T) {
	// Each run is its program, and then its variables.
	for runs, want := range map[string]string{
		"a":                  "",
		"a RANK=0; a RANK=1": "",
		"a RANK=0 WORLD_SIZE=2 SLURM_JOB_ID=7; b RANK=1 WORLD_SIZE=2 SLURM_JOB_ID=7": "",
		"a RANK=0 SLURM_JOB_ID=7; a RANK=1 SLURM_JOB_ID=8":                           `different jobs: "7", "8"`,
		"a RANK=0 SLURM_JOB_ID=7; a RANK=0 SLURM_JOB_ID=7":                           "more than one has a rank 0",
		"a RANK=0 WORLD_SIZE=2; a RANK=1 WORLD_SIZE=4":                               "different sizes",
		"a; b":                  `different programs: "a", "b"`,
		"a; a":                  "no rank or job id",
		"a RANK=5 WORLD_SIZE=8": "Only 1 of the job's 8 ranks is here (5)",
		"a RANK=0 WORLD_SIZE=512; a RANK=1 WORLD_SIZE=512; a RANK=77 WORLD_SIZE=512": "Only 3 of the job's 512 ranks are here (0-1, 77)",
	} {
		var paths []string
		for i, run := range strings.Split(runs, "; ") {
			words, path := strings.Fields(run), filepath.Join(t.TempDir(), "run")
			w, err := recording.Create(path, 0, recording.Limit{}, func(string) {})
			if err != nil {
				t.Fatal(err)
			}
			w.Write(&job.Start{Header: event.Header{Time: 1}, Seed: [2]uint64{uint64(i + 1)}, Program: words[0], Variables: words[1:]})
			w.Write(&job.End{Header: event.Header{Time: 2}})
			w.Close()
			paths = append(paths, path)
		}
		got := strings.Join(Warnings(replay(t, paths)), "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gave %q", runs, got)
		}
	}
}

func replay(t *testing.T, paths []string, subscribers ...pipeline.Subscriber) *stats.Recordings {
	t.Helper()
	readers, err := recording.Open(paths)
	if err != nil {
		t.Fatal(err)
	}
	recordings, err := pipeline.ReplayRecordings(readers, correlate.Config{}, func() {}, subscribers...)
	if err != nil {
		t.Fatal(err)
	}
	return recordings
}
