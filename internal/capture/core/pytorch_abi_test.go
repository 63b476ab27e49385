package core

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDeclarationsMatchPyTorchsHeaders(t *testing.T) {
	for _, release := range []string{"2.7", "2.14"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			headers := testkit.Tool(t, "pytorch", "libtorch-"+release+"/include")
			testkit.Compile(t, "testdata/pytorch_abi.cc", "-fsyntax-only", "-std=c++20", "-fno-access-control", "-Wno-invalid-offsetof", "-isystem", headers)
		})
	}
}
