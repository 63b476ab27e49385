//go:build linux && cgo

package nvtx_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A tool attaches once in the life of a process, so these checks run a program of their own.
func TestRangesUnderOtherTools(t *testing.T) {
	program := filepath.Join(t.TempDir(), "goranges")
	testkit.Run(t, testkit.Command(t, "go", "build", "-o", program, "../test/testdata/goranges")).Succeeded(t)
	t.Run("another tool gets every call", func(t *testing.T) { checkAnotherToolGetsEveryCall(t, program) })
	t.Run("harmless without a working tool", func(t *testing.T) { checkHarmlessWithoutAWorkingTool(t, program) })
}

func checkAnotherToolGetsEveryCall(t *testing.T, program string) {
	cmd := testkit.Command(t, program)
	cmd.Env = append(cmd.Env, "NVTX_INJECTION64_PATH="+testkit.Compile(t, "../test/testdata/consumer.c", "-shared", "-fPIC", "-isystem", testkit.Headers(t, "13.2")))
	want := `thread 1 main thread
device 2 third
stream 0x5000 copies
category - 1 one
category io 2 disk
push - outer category=1
mark - loaded é signed=-3
start - upload color=FF76B900 unsigned=200
end - upload
push io read registered category=2 color=FF000000 double=2.5
mark io ` + strings.Repeat("long", 100) + `
pop io
pop -
start io request signed=7
push - infer
push - left open
pop -
pop -
end io request
ids: false sampled: false
`
	diff := cmp.Diff(want, testkit.Run(t, cmd).Succeeded(t).Stdout)
	if diff != "" {
		t.Error(diff)
	}
}

func checkHarmlessWithoutAWorkingTool(t *testing.T, program string) {
	for _, tool := range []string{"", "/no/such/tool.so", "libc.so.6"} {
		cmd := testkit.Command(t, program)
		cmd.Env = append(cmd.Env, "NVTX_INJECTION64_PATH="+tool)
		got := testkit.Run(t, cmd).Succeeded(t).Stdout
		if got != "ids: false sampled: false\n" {
			t.Errorf("with %q it printed %q", tool, got)
		}
	}
}

func TestPackageBuildsAnywhereAndNeedsOnlyTheTraceAPI(t *testing.T) {
	for _, system := range []string{"linux", "windows"} {
		cmd := exec.Command("go", "build", ".")
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+system)
		testkit.Run(t, cmd).Succeeded(t)
	}
	for dependency := range strings.Lines(testkit.Run(t, exec.Command("go", "list", "-deps", ".")).Succeeded(t).Stdout) {
		if strings.Contains(dependency, "otel/sdk") || strings.Contains(dependency, "google.golang.org") || strings.Contains(dependency, "cupti") ||
			dependency == "net/http\n" {
			t.Errorf("nvtx depends on %s", dependency)
		}
	}
}
