package playback

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
)

func play(t *testing.T, paths []string, consumers ...Consumer) *Result {
	t.Helper()
	readers, err := recording.Open(paths)
	if err != nil {
		t.Fatal(err)
	}
	result, err := Play(readers, correlate.Config{}, func() {}, consumers...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

type counter struct {
	watchers
	work uint64
}

func (*counter) Add(*model.Trace) {}

func (c *counter) Ran(*model.Process, *model.Launch, *model.Work) { c.work++ }

func TestEveryWatcherIsTold(t *testing.T) {
	var first, second counter
	result := play(t, []string{"../../test/testdata/cupy.gpuspan"}, &first, &second)
	if first.work == 0 || first.work != result.Ledger.Work || second.work != first.work {
		t.Errorf("they saw %d and %d of %d operations", first.work, second.work, result.Ledger.Work)
	}
}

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
		got := strings.Join(play(t, paths).Warnings, "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gave %q", runs, got)
		}
	}
}
