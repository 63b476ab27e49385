//go:build gpu

package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/agent"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/internal/testkit/native"
	"github.com/gpuspan/gpuspan/nvtx"
)

func TestGoExample(t *testing.T) {
	needGPU(t)
	r := trace(t, filepath.Join(binaries, "vectoradd")).Succeeded(t)
	r.Spans.WantForest(t, "vector add(upload(memcpy HtoD memcpy HtoD) compute(vector_add) download(memcpy DtoH))")
	if !strings.HasPrefix(r.Stdout, "1 + 2 = 3") {
		t.Errorf("it printed %q", r.Stdout)
	}
}

// Each request has a size of its own, which its copies and its kernel's grid show.
func TestGoServiceHasEveryKernelInItsOwnRequest(t *testing.T) {
	_, model := needGPU(t)
	testkit.CheckGoService(t, filepath.Join(binaries, "gpuspan"), filepath.Join(binaries, "service"),
		"predict(infer(memcpy HtoD vector_add memcpy DtoH))",
		func(t *testing.T, tokens int, request *testkit.Span) {
			predict := request.Children[0]
			predict.Want(t, map[string]any{"gpuspan.gpu.ops": 3})
			work := predict.Children[0].Children
			work[0].Want(t, map[string]any{"cuda.bytes": tokens * 1024})
			work[1].Want(t, map[string]any{"cuda.kernel.grid": []any{tokens, 1, 1}, "cuda.device.model": model})
			work[2].Want(t, map[string]any{"cuda.bytes": tokens * 1024})
		})
}

func TestPythonServerHasEveryKernelInItsOwnRequest(t *testing.T) {
	needGPU(t)
	const n = 1000
	c := testkit.NewCollector(t)
	cmd := testkit.Command(t, filepath.Join(binaries, "gpuspan"), "run", "--endpoint", c.GRPC, "python3", filepath.Join(work, "pyserver/server.py"), "--port=0")
	cmd.Env = append(cmd.Env, "PYTHONPATH="+work+":"+os.Getenv("PYTHONPATH"))
	r := testkit.Serve(t, cmd, n)
	t.Log("\n" + r.Stderr)
	r.Says(t, "3,000 GPU operations", "Nothing was lost")

	byParent := map[string]testkit.Spans{}
	for _, s := range c.Spans().WithoutStalls() {
		byParent[s.Trace+"/"+s.ParentID] = append(byParent[s.Trace+"/"+s.ParentID], s)
	}
	requests := map[string]testkit.Spans{}
	for line := range strings.Lines(r.Stdout) {
		var span struct{ Context map[string]string }
		if err := json.Unmarshal([]byte(line), &span); err != nil {
			t.Fatal(err)
		}
		trace := span.Context["trace_id"][2:]
		requests[trace] = byParent[trace+"/"+span.Context["span_id"][2:]]
	}
	for tokens := 1; tokens <= n; tokens++ {
		work := requests[testkit.RequestTrace(tokens)]
		if work.Forest() != "memcpy HtoD mul (elementwise) memcpy DtoH" {
			t.Fatalf("request %d has %s", tokens, work.Forest())
		}
		work[0].Want(t, map[string]any{"cuda.bytes": tokens * 1024})
		work[1].Want(t, map[string]any{"cuda.kernel.grid": []any{(tokens + 3) / 4, 1, 1}, "thread.id": work[0].Int("thread.id")})
		work[2].Want(t, map[string]any{"cuda.bytes": tokens * 1024})
	}
}

// The CUDA program is a library here, with NVTX of its own. The first round attaches to a context
// that exists already, and work between the rounds must appear in none.
func TestAgentStartsAndStopsRepeatedlyInProcess(t *testing.T) {
	needGPU(t)
	if os.Getenv(ownProcess) == "" {
		library := filepath.Join(work, "embedded.so")
		testkit.Run(t, testkit.Command(t, "nvcc", "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", library, filepath.Join(work, "programs/embedded.cu"))).Succeeded(t)
		self, _ := os.Executable()
		cmd := testkit.Command(t, self, "-test.run=^"+t.Name()+"$")
		cmd.Env = append(cmd.Env, ownProcess+"="+library)
		testkit.Run(t, cmd).Succeeded(t)
		return
	}
	launch := native.Load(os.Getenv(ownProcess), "launch")
	for range 20 {
		result := launch(0)
		if result != 0 {
			t.Fatalf("CUDA error %d", result)
		}
		c := testkit.NewCollector(t)
		a, err := agent.Start(t.Context(), agent.WithEndpoint(c.GRPC))
		if err != nil {
			t.Fatal(err)
		}
		nvtx.Do(t.Context(), "from Go", func(context.Context) {
			launch(1)
			if err := errors.Join(nvtx.ProfilerStart(), nvtx.ProfilerStop()); err != nil {
				t.Error(err)
			}
		})
		if err := a.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		spans := c.Spans().WithoutStalls()
		spans.WantForest(t, "from Go(from C(empty empty empty))")
		spans.Check(t)
		if t.Failed() || spans.OfKind("kernel")[0].Attrs["cuda.device.uuid"] == nil {
			t.Fatalf("%+v", spans.OfKind("kernel"))
		}
	}
}

// ownProcess is set for a test that attaches CUPTI, which cannot be undone. TestMain would clear a
// name that began with GPUSPAN_.
const ownProcess = "EMBEDDED_CUDA_LIBRARY"
