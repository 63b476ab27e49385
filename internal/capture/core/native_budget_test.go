package core

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestNativeStacksKeepToTheirShareOfTime(t *testing.T) {
	got := testkit.Run(t, testkit.Command(t, testkit.Compile(t, "testdata/native_budget.c"))).Succeeded(t).Stdout
	const want = "0.3 2.0 0.004" // percent: by default, with all stacks, and on a library's thread
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
