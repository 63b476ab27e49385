package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

const threeSteps = "push=step pop push=step pop push=step pop "

// startWatched starts a script with a state folder of its own, and returns a function that lists the recordings there.
func startWatched(t *testing.T, flags ...string) (live, func() []string) {
	t.Helper()
	c, folder := testkit.NewCollector(t), t.TempDir()
	env := []string{"XDG_STATE_HOME=" + folder, "OTEL_METRIC_EXPORT_INTERVAL=100"}
	l := live{testkit.Start(t, gpuspan, env, append(append([]string{"--endpoint", c.GRPC}, flags...), script(t))...), c, t}
	l.order("")
	return l, func() []string {
		files, _ := filepath.Glob(folder + "/gpuspan/*.gpuspan*")
		return files
	}
}

func (l live) awaitSpan(name string) *testkit.Span {
	l.t.Helper()
	testkit.Eventually(l.t, "the span "+name, func() bool { return len(l.collector.Spans().Named(name)) > 0 })
	return l.collector.Spans().One(l.t, name)
}

func TestAHangIsReportedOnceWithItsRingAndItsEnd(t *testing.T) {
	script(t)
	t.Parallel()
	job, saved := startWatched(t, "--hang-after", "300ms")
	job.order(threeSteps + "push=step push=\x1b[2Jload")
	hang := job.awaitSpan("hang")
	testkit.Eventually(t, "the metric", func() bool { return job.collector.Metrics().Of("gpuspan.hang").Total().Value >= 0.6 })
	job.order("pop pop push=step pop")
	job.awaitSpan("progress resumed")
	r := job.finish().Succeeded(t)
	r.Spans.Check(t)
	r.Says(t, `HANG: script (pid `, `its step has not ended; it is in "\x1b[2Jload"`, "is making progress again", "what came before the hang is saved")
	if len(saved()) != 1 || len(r.Spans.OfKind("hang")) != 1 || job.collector.Metrics().Of("gpuspan.hang").Total().Value != 0 {
		t.Fatalf("got %v and %s", saved(), r.Spans.Forest())
	}
	hang.Want(t, map[string]any{"gpuspan.silence.reason": "step", "gpuspan.silence.ranges": "step > \x1b[2Jload", "gpuspan.recording": saved()[0]})

	replayed := testkit.NewCollector(t)
	cli(t, "export", "--endpoint", replayed.GRPC, saved()[0]).Succeeded(t).Lacks(t, "damaged")
	again := replayed.Spans().One(t, "hang")
	if again.Ref() != hang.Ref() || again.Start != hang.Start || again.End != hang.End {
		t.Errorf("the ring gives %+v, and the run gave %+v", again, hang)
	}
	cli(t, "report", saved()[0]).Succeeded(t).Prints(t, "A hang", "its step has not ended")
}

func TestAStoppedProcessHangsAndASuspendedJobDoesNot(t *testing.T) {
	script(t)
	t.Parallel()
	job, _ := startWatched(t, "--hang-after", "800ms")
	program, agent := job.Child("script"), job.Child("gpuspan-agent")
	job.order(threeSteps + "push=step")
	// Ctrl-Z leaves the agent running, and a scheduler stops it too.
	kill(t, -job.Process.Pid, syscall.SIGSTOP)
	time.Sleep(1300 * time.Millisecond)
	kill(t, -job.Process.Pid, syscall.SIGCONT)
	job.order("pop push=step")
	job.Ctl("status")
	for _, s := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		kill(t, agent, s)
		kill(t, -job.Process.Pid, s)
		if s == syscall.SIGSTOP {
			time.Sleep(1100 * time.Millisecond)
		}
	}
	job.Ctl("status")
	job.order("pop")
	kill(t, program, syscall.SIGSTOP)
	job.awaitSpan("hang").Want(t, map[string]any{"gpuspan.silence.reason": "stopped"})
	kill(t, program, syscall.SIGCONT)
	if r := job.finish().Succeeded(t); strings.Count(r.Stderr, "HANG") != 1 {
		t.Errorf("got %s", r.Stderr)
	}
}

func TestIdleTimeRaisesNoAlarm(t *testing.T) {
	script(t)
	t.Parallel()
	job, saved := startWatched(t, "--hang-after", "200ms")
	job.order("push=request pop push=request pop push=request pop")
	job.awaitSpan("idle").Want(t, map[string]any{"gpuspan.kind": "idle", "gpuspan.silence.reason": "nothing-unfinished", "gpuspan.recording": nil})
	job.finish().Succeeded(t).Lacks(t, "HANG", "saved")
	if saved() != nil || len(job.collector.Metrics().Of("gpuspan.hang")) > 0 {
		t.Errorf("got %v", saved())
	}
}

func TestTheRingIsSavedOnRequestAndAfterSIGKILL(t *testing.T) {
	script(t)
	t.Parallel()
	job, saved := startWatched(t)
	job.order("cuda push=main push=first launches=100 pop flushed")
	dump := strings.TrimSpace(job.Ctl("dump"))
	cli(t, "report", "--json", dump).Succeeded(t).Prints(t, `"gpu_ops": 100,`, `"lost": 0`)
	job.order("push=last launches=50 flushed")
	kill(t, job.Child("script"), syscall.SIGKILL)
	r := job.finish()
	if len(saved()) != 2 || saved()[0] != dump {
		t.Fatalf("got %v after %s", saved(), dump)
	}
	r.Says(t, "what came before the crash is saved; see gpuspan report "+saved()[1])
	r.Spans.OfKind("process")[0].Want(t, map[string]any{"gpuspan.recording": saved()[1]})
	cli(t, "report", saved()[1]).Succeeded(t).Prints(t, "SIGKILL", `in "last"`, "150 GPU operations")
}

func TestDumpWithoutARing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.gpuspan")
	job, _ := startWatched(t, "--ring-size", "0", "--output", path)
	job.order("push=latest pop")
	if got := job.Ctl("dump"); got != path+"\n" {
		t.Errorf("got %s", got)
	}
	cli(t, "report", path).Prints(t, "latest")
	job.finish().Succeeded(t)
}

func TestAnOrdinaryUserGetsTheEvidenceOfAStoppedProcess(t *testing.T) {
	folder := publicFolder(t, gpuspan, script(t), filepath.Join(filepath.Dir(script(t)), "libcupti.so.13"))
	t.Parallel()
	c := testkit.NewCollector(t)
	cmd := testkit.Command(t, "./gpuspan", "run", "--endpoint", c.GRPC, "--hang-after=600ms", "--", "sh", "-c",
		`mkfifo orders said; ./script <orders >said & exec 3>orders
		echo cuda `+threeSteps+`push=step launch=0 sync=0 >&3; read ok <said; kill -STOP $!; read done; kill -KILL $!`)
	cmd.Dir, cmd.Env = folder, append(cmd.Env, "LD_LIBRARY_PATH="+folder, "XDG_CACHE_HOME="+folder+"/cache", "XDG_STATE_HOME="+folder+"/state")
	const nobody = 65534
	cmd.SysProcAttr, cmd.Stderr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, t.Output()
	if err := os.Chown(folder, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	input, _ := cmd.StdinPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	hang := live{collector: c, t: t}.awaitSpan("hang")
	_ = input.Close()
	_ = cmd.Wait()
	hang.Want(t, map[string]any{"gpuspan.silence.reason": "stopped", "gpuspan.silence.ranges": "step", "gpuspan.code.after": true})
	file, _ := hang.Attrs["gpuspan.recording"].(string)
	cli(t, "report", file).Succeeded(t).Prints(t, "it is stopped")
}
