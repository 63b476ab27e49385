package core

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestARunningThreadIsNotTakenForWaitingInASandbox(t *testing.T) {
	program := testkit.Compile(t, "testdata/task.c")
	for lastDescriptor, want := range map[string]string{"2147483647": "running", "0": "unknown"} {
		got := testkit.Run(t, testkit.Command(t, program, lastDescriptor)).Succeeded(t).Stdout
		if got != want {
			t.Errorf("with close_range up to %s, the thread is %s, want %s", lastDescriptor, got, want)
		}
	}
}
