package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func textOfRuns(t *testing.T, exits ...job.Exit) string {
	var played stats.Recordings
	for i, exit := range exits {
		played.Runs = append(played.Runs, &stats.Run{Path: fmt.Sprint("rank", i), Command: &model.Process{Job: &job.Start{Program: "app"}, Exit: exit}})
	}
	var text strings.Builder
	if err := NewReport(analysis.New(), &played).WriteText(&text, 1); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestFailedRunsComeFirstAndAreNeverLeftOut(t *testing.T) {
	fine, crashed, stopped := job.Exit{Known: true}, job.Exit{Known: true, Code: 139, Signal: 11}, job.Exit{Known: true, Code: 143, Signal: 15}
	text := textOfRuns(t, fine, fine, fine, fine, fine, crashed)
	if !strings.HasPrefix(text, "rank5: app ran for 0 ns, and was killed by SIGSEGV") || !strings.Contains(text, "There is 1 more recording.") {
		t.Error(text)
	}
	text = textOfRuns(t, stopped, stopped, stopped, stopped, stopped, job.Exit{}, crashed)
	if !strings.HasPrefix(text, "rank6: ") || !strings.Contains(text, "rank5: app ran for 0 ns, and did not have its end recorded") ||
		!strings.Contains(text, "SIGTERM (status 143): rank2, rank3, rank4.") {
		t.Error(text)
	}
}
