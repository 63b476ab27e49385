package control

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestStatusListsTheOldestOfEachThreadAndCountsTheRest(t *testing.T) {
	main, worker := &model.Thread{ID: 1, Name: "main"}, &model.Thread{ID: 2}
	status := Status{Processes: Describe([]model.Activity{{
		Process: &model.Process{PID: 7, Place: job.Place{Ranked: true, Rank: 3}}, UsesGPU: true, GPUOff: true,
		Ranges:   slices.Values(slices.Repeat([]model.Ongoing{{Thread: main, Name: "step", Since: 10}}, maxListedRanges+2)),
		Calls:    slices.Values([]model.Ongoing{{Thread: worker, Name: "copy", Since: 70}}),
		Launches: slices.Values(slices.Repeat([]model.Ongoing{{Thread: main, Name: "spin", Range: "step", Since: 50}}, maxListedLaunches+5)),
	}}, 100)}
	text := status.String()
	for _, want := range []string{"rank 3, without GPU work for now", "and in 2 more", "not seen to finish: spin", "and 5 launched after those"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	got, err := json.Marshal(status.Processes[0].Threads[1:])
	const want = `[{"id":2,"name":"","ranges":[],"open":0,"call":{"name":"copy","age_ns":30},"launches":[],"unfinished":0}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
