package test

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// These tests are about what a process says only once, and so must not lose when its buffer is full.

// orderWithAFullBuffer stops the agent, fills the job's buffer of 1 MiB, and sends the orders. It returns
// once the agent has gone on and emptied the buffer.
func (l live) orderWithAFullBuffer(orders string, lines ...string) {
	l.t.Helper()
	agent := l.Child("gpuspan-agent")
	kill(l.t, agent, syscall.SIGSTOP)
	awaitState(l.t, agent, "T")
	l.order("ranges=30000 "+orders, lines...)
	kill(l.t, agent, syscall.SIGCONT)
	losses := regexp.MustCompile(`[1-9][\d,]* lost`)
	testkit.Eventually(l.t, "the agent to read the buffer", func() bool { return losses.MatchString(l.Ctl("status")) })
}

func TestCaptureStopsOnceAGraphsNodesHaveMadeCUPTILeak(t *testing.T) {
	withRecentCUPTI(t)
	job := startScript(t, "", "--whole-graphs", "--buffer-mib=1")
	job.order("cuda build profiler replays=1 collect=0", "!")
	job.orderWithAFullBuffer("launches=1700000 flushed flushed flushed launches=5")
	r := job.finish().Succeeded(t)
	r.Says(t, "did not fit the buffer", "leaked 64 MiB", "do not trace graphs whole", "to limit the memory that CUPTI keeps")
	r.Lacks(t, "kernel ends")
}

func TestProgramThatPausesItselfWithAFullBufferIsKnownToBePaused(t *testing.T) {
	job := startScript(t, "", "--cuda-profiler-api", "--buffer-mib=1")
	job.order("cuda profile=1 push=before launch=0 pop")
	job.orderWithAFullBuffer("profile=0")
	job.order("flushed flushed")
	r := job.finish().Succeeded(t)
	r.Says(t, "did not fit the buffer", "Tracing was paused")
	r.Lacks(t, "--max-overhead")
}

func TestGPUIsNamedThoughTheBufferWasFullWhenCUDAStarted(t *testing.T) {
	driver := testkit.Compile(t, "testdata/faulty_libcuda.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
	t.Setenv("CUDA_FAULT", "")
	job := startScript(t, "", "--buffer-mib=1")
	job.order("mark=started load=" + driver)
	job.orderWithAFullBuffer("cuda flushed")
	job.order("flushed flushed launch=0")
	job.finish().Succeeded(t).Says(t, "did not fit the buffer", "GPU 0 (stand-in")
}
