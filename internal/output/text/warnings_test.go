package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/model"
)

func TestManyRanksWithOneSuspectShareALine(t *testing.T) {
	var commands []*model.Process
	for rank := range 1024 {
		commands = append(commands, &model.Process{Suspects: []*model.Pending{{Name: "all_reduce", Process: fmt.Sprint("rank ", rank)}}})
	}
	commands[317].Suspects[0].Name = "spin"
	lines := describeSuspects(commands...)
	if len(lines) != 2 || !strings.HasSuffix(lines[0], "on 1,022 other streams") || !strings.Contains(lines[1], "spin, launched outside any range by rank 317") {
		t.Errorf("got %d lines: %.500q", len(lines), strings.Join(lines, "\n"))
	}
	if got := len(describeSuspects(commands[:maxSeparateSuspects]...)); got != maxSeparateSuspects {
		t.Errorf("%d ranks have %d lines", maxSeparateSuspects, got)
	}
}
