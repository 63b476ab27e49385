package core

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// The headers are those of a build for this machine. They leave the sizes of libc's types to the
// compiler, so a cross compiler finds the other processor's offsets with them.
func TestDeclarationsMatchCPythonsHeaders(t *testing.T) {
	for _, compiler := range []string{"gcc-amd64/bin/x86_64-conda-linux-gnu-gcc", "gcc-arm64/bin/aarch64-conda-linux-gnu-gcc"} {
		for minor := 10; minor <= 14; minor++ {
			t.Run(fmt.Sprintf("%.9s/3.%d", compiler, minor), func(t *testing.T) {
				headers := testkit.Tool(t, "pythons", fmt.Sprintf("python-3.%d/include/python3.%[1]d", minor))
				cc := exec.Command(testkit.Tool(t, "compilers", compiler), "-std=gnu11", "-O2", "-S", "-o", "/dev/null",
					fmt.Sprint("-DMINOR=", minor), "-isystem", headers, "testdata/python_abi.c")
				if output, err := cc.CombinedOutput(); err != nil {
					t.Errorf("%v\n%s", err, output)
				}
			})
		}
	}
}
