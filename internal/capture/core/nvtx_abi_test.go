package core

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestNVTXSlotsAndExtensionsMatchNVIDIAsHeaders(t *testing.T) {
	testkit.Compile(t, "testdata/nvtx_abi.c", "-c", "-isystem", testkit.Headers(t, "13.2"))
}
