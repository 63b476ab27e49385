//go:build gpu

package gpu

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func known(t *testing.T) string { return nvcc(t, "programs/known.cu") }

func TestEveryKindOfWorkIsUnderItsRange(t *testing.T) {
	uuid, model := needGPU(t)
	r := trace(t, recordAs("every-kind"), "--", known(t), "every-kind").Succeeded(t)
	r.Says(t, "Nothing was lost", model)
	testkit.CheckEveryKind(t, r.Spans)
	var registers int
	if _, err := fmt.Sscanf(r.Stdout, "registers=%d", &registers); err != nil {
		t.Fatal(err)
	}
	least := time.Hour
	for _, k := range r.Spans.OfKind("kernel") {
		k.Want(t, map[string]any{"cuda.device.uuid": uuid, "cuda.device.model": model})
		least = min(least, time.Duration(k.Int("cuda.launch.delay_ns")))
	}
	t.Logf("least time from launch to start: %v", least)
	// CUPTI gives what is allocated, which comes in eights and is at least 16.
	got := r.Spans.Named("saxpy")[0].Int("cuda.kernel.registers")
	if got < registers || got > max(16, registers+7) {
		t.Errorf("got %d registers for a kernel that uses %d", got, registers)
	}
}

func TestTrainingAgreesWithTorchProfiler(t *testing.T) {
	needGPU(t)
	script := filepath.Join(work, "pytorch/train.py")
	profiled := testkit.Run(t, testkit.Command(t, "python3", filepath.Join(work, "programs/profile_train.py"), script)).Succeeded(t)
	var want map[string]int
	if err := json.Unmarshal([]byte(profiled.Stdout), &want); err != nil {
		t.Fatal(err)
	}
	t.Logf("torch.profiler: %v", want)

	// The first step loads libraries for seconds, and is wanted whole.
	r := trace(t, recordAs("pytorch-train"), "--max-trace-duration=1m", "--", "python3", script).Succeeded(t)
	r.Says(t, "Nothing was lost")
	testkit.CheckTraining(t, r.Spans)
	diff := cmp.Diff(want, testkit.WorkByRange(r.Spans))
	if diff != "" {
		t.Errorf("GPU work by range (-torch.profiler +gpuspan):\n%s", diff)
	}
}

func TestCUDAExample(t *testing.T) {
	r := trace(t, nvcc(t, "cuda/vectoradd.cu")).Succeeded(t)
	r.Spans.WantForest(t, "vector add(upload(memcpy HtoD memcpy HtoD) compute(vector_add) download(memcpy DtoH))")
}

func TestForkBeforeAndAfterCUDAStarts(t *testing.T) {
	r := trace(t, known(t), "fork").Succeeded(t)
	worker := "worker(empty empty empty empty empty)"
	r.Spans.WantForest(t, "parent(before(empty) after(empty)) "+worker+" "+worker+" forked after cuInit")
	r.Says(t, "Nothing was lost")
}

func TestWorkRunningAtExitIsCounted(t *testing.T) {
	r := trace(t, known(t), "exit-early").Succeeded(t)
	r.Spans.WantForest(t, "done(empty) running(spin (suspect))")
	r.Spans.One(t, "running").Want(t, map[string]any{"gpuspan.incomplete": true})
	r.Says(t, "LOST: 1 event came without valid times")
}

func TestKilledProgramKeepsWhatWasDelivered(t *testing.T) {
	r := trace(t, known(t), "killed")
	r.Spans.WantForest(t, "done(empty empty empty) hung!(spin (suspect))")
	r.Says(t, "LOST: 1 event launched but never reported")
}

func TestDeviceReset(t *testing.T) {
	trace(t, known(t), "reset").Succeeded(t).Spans.WantForest(t, "before(empty empty) after(empty empty)")
}

func TestSpansLeaveWhileTheGPUIsNeverIdle(t *testing.T) {
	c := testkit.NewCollector(t)
	cmd := testkit.Command(t, filepath.Join(binaries, "gpuspan"), "run", "--endpoint", c.GRPC, known(t), "never-idle")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "a kernel", func() bool { return len(c.Spans().OfKind("kernel")) > 0 })
	first := time.Now().UnixNano()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	kernels := c.Spans().OfKind("kernel")
	if len(kernels) != 300 || first > kernels[299].Start {
		t.Errorf("got %d kernels, none of them before the last began", len(kernels))
	}
	t.Logf("the first kernel arrived %v after its end", time.Duration(first-kernels[0].End))
}

func TestVeryLateWorkGoesInALinkedTrace(t *testing.T) {
	r := trace(t, known(t), "late").Succeeded(t)
	r.Spans.WantForest(t, "long <long>(spin)")
	links := r.Spans.OfKind("window")[0].Links
	if links[len(links)-1] != r.Spans.OfKind("range")[0].Ref() {
		t.Errorf("the window links to %v", links)
	}
}

func TestRangesGoOnWithoutCUPTI(t *testing.T) {
	for _, choice := range []string{"off", filepath.Join(work, "programs/known.cu")} {
		r := trace(t, "--cupti", choice, known(t), "reset").Succeeded(t)
		r.Spans.WantForest(t, "before after")
		said := strings.Count(r.Stderr, "GPU work is not traced")
		if said != 1 && choice != "off" {
			t.Errorf("said why %d times, want once", said)
		}
	}
}
