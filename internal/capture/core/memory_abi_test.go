package core

import (
	"os"
	"regexp"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestMemoryCallsMatchNVIDIAsHeaders(t *testing.T) {
	for _, release := range []string{"12.1", "13.2"} {
		testkit.Compile(t, "testdata/memory_abi.c", "-c", "-isystem", testkit.Headers(t, release))
	}
	header, err := os.ReadFile(testkit.Headers(t, "13.2") + "/cupti_driver_cbid.h")
	if err != nil {
		t.Fatal(err)
	}
	source, _ := os.ReadFile("gpu_memory.c")
	functions := regexp.MustCompile(`\{"(cu\w+)", `).FindAllSubmatch(source, -1)
	if len(functions) == 0 {
		t.Fatal("gpu_memory.c lists no calls")
	}
	for _, f := range functions {
		if !regexp.MustCompile("CBID_" + string(f[1]) + `\b`).Match(header) {
			t.Errorf("no callback is named %s", f[1])
		}
	}
}
