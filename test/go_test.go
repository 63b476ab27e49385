package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestGoRangesReachAnotherNVTXTool(t *testing.T) {
	cmd := testkit.Command(t, filepath.Join(work, "goranges"))
	cmd.Env = append(cmd.Env, "NVTX_INJECTION64_PATH="+testkit.Compile(t, "testdata/consumer.c", "-shared", "-fPIC", "-isystem", testkit.Headers(t, "13.2")))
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
	if diff := cmp.Diff(want, testkit.Run(t, cmd).Succeeded(t).Stdout); diff != "" {
		t.Error(diff)
	}
}

func TestGoRangesUnderTheWrapper(t *testing.T) {
	r := trace(t, filepath.Join(work, "goranges")).Succeeded(t)
	r.Spans.WantForest(t, "outer[loaded é](upload read["+strings.Repeat("long", 100)+"]) request(infer(left open))")
	r.Spans.One(t, "outer").Want(t, map[string]any{"nvtx.category": "one", "thread.name": "main thread"})
	r.Spans.One(t, "upload").Want(t, map[string]any{"nvtx.color": "#76B900", "nvtx.payload": 200})
	r.Spans.One(t, "read").Want(t, map[string]any{"nvtx.color": "#000000", "nvtx.payload": 2.5, "nvtx.category": "disk", "nvtx.domain": "io"})
	r.Spans.One(t, "request").Want(t, map[string]any{"nvtx.payload": 7, "nvtx.domain": "io"})
	if r.Stdout != "ids: true sampled: true\n" {
		t.Errorf("it printed %q", r.Stdout)
	}
}

func TestGoRangesAreHarmlessWithoutAWorkingTool(t *testing.T) {
	for _, tool := range []string{"", "/no/such/tool.so", "libc.so.6"} {
		cmd := testkit.Command(t, filepath.Join(work, "goranges"))
		cmd.Env = append(cmd.Env, "NVTX_INJECTION64_PATH="+tool)
		if got := testkit.Run(t, cmd).Succeeded(t).Stdout; got != "ids: false sampled: false\n" {
			t.Errorf("with %q it printed %q", tool, got)
		}
	}
}

func TestNVTXBuildsAnywhereAndNeedsOnlyTheTraceAPI(t *testing.T) {
	for _, system := range []string{"linux", "windows"} {
		cmd := exec.Command("go", "build", "../nvtx")
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+system)
		testkit.Run(t, cmd).Succeeded(t)
	}
	for dependency := range strings.Lines(testkit.Run(t, exec.Command("go", "list", "-deps", "../nvtx")).Succeeded(t).Stdout) {
		if strings.Contains(dependency, "otel/sdk") || strings.Contains(dependency, "google.golang.org") || strings.Contains(dependency, "cupti") ||
			dependency == "net/http\n" {
			t.Errorf("nvtx depends on %s", dependency)
		}
	}
}

// Hiding the GPU gives the same trees on every machine. The GPU suite has the rest.

func TestDemoWithoutAGPU(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
	r := trace(t, filepath.Join(work, "vectoradd")).Succeeded(t)
	r.Spans.WantForest(t, "vector add(upload compute download)")
	if !strings.Contains(r.Stdout, "ranges alone") || !strings.Contains(r.Stdout, "1 + 2 = 3") {
		t.Errorf("it printed %q", r.Stdout)
	}
}

func TestGoServiceWithoutAGPU(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "-1")
	testkit.CheckGoService(t, gpuspan, filepath.Join(work, "service"), "predict(infer)", func(*testing.T, int, *testkit.Span) {})
}
