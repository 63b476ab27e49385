package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestNCCLsCallsAreNumberedThroughAPause(t *testing.T) {
	c := testkit.NewCollector(t)
	job := start(t, "--endpoint", c.GRPC, "--paused", program(t, "nccl_calls.c"))
	for round := range 3 {
		if round == 2 {
			job.Ctl("resume")
		}
		fmt.Fprintln(job.Input)
		job.Expect("done")
	}
	job.Finish().Succeeded(t)
	var got []string
	for _, s := range c.Spans().OfKind("range") {
		got = append(got, fmt.Sprint(s.Name, " ", s.Attrs["nvtx.payload"]))
	}
	slices.Sort(got)
	const init = "ncclCommInitRankConfig <nil>"
	want := []string{"ncclAllGather 3", "ncclAllReduce 5", "ncclBroadcast 6", "ncclCommDestroy <nil>", init, init, init, "ncclRecv 3", "ncclSend 3", "ncclSend 3"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
