package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestProgramIsUntouchedWhateverItDoes(t *testing.T) {
	const one = "push=a launch=0 pop "
	// NVTX itself hangs a child that is forked during its start, so "forks under threads" starts it first.
	for name, c := range map[string]struct{ fault, orders, flag, forest, says string }{
		"closes descriptors":  {"", "cuda " + one + "close " + one + "forks=1 depth", "--", "a(k) a(k) child probe", "Nothing was lost"},
		"forks under threads": {"", "cuda depth workers=4 forks=200 join depth", "--", "", "Nothing was lost"},
		"execs":               {"stuck", "cuda " + one + "push=open exec=exit=4", "--", "a(k (suspect)) open! second", "SUSPECT"},
		"daemonises":          {"", "cuda " + one + "flushed daemon push=daemon pop say=on", "--", "a(k)", "is not traced: cannot reach the agent"},
		"has 3,000 threads":   {"", "threads=3000 depth", "--", "", "3,001 ranges|Nothing was lost"},
		"has too many":        {"", "threads=3000 depth", "--buffer-mib=1", "", "3,001 ranges|did not fit the buffer"},
		"fills the buffer":    {"", "cuda push=a ranges=300000 launches=100000 pop depth", "--buffer-mib=1", "", "300,002 ranges, 0 marks, 100,000 GPU operations"},
		"scribbles":           {"", "cuda push=a scribble=1 launches=300 ranges=1000 sleep=50 scribble=2 ranges=1000 pop depth", "--", "", "ran for"},
		"has a bad symbol":    {"", "cuda push=a graph sync=0 pop", "--", "a(graph launch(k) stream sync)", "Nothing was lost"},
		"keeps a buffer":      {"keeps a buffer", "cuda " + one + "exit=5", "--", "a(k (suspect))", "never reported"},
		"is killed":           {"stuck", "cuda push=a launch=0 sync=0 launch=0 launch=64 launch=0 raise=9", "--", "a!(k (untimed) stream sync k (suspect) k (suspect) k (outcome unknown))", "from the one after it"},
		"hangs":               {"third hangs", "cuda push=a launches=4 flushed raise=9", "--", "a!(k k k (suspect) k (outcome unknown))", "LOST: 2 events"},
		"is terminated":       {"", "cuda push=a launch=0 flushed push=b raise=15", "--", "a!(k b!)", "Nothing was lost"},
		"aborts":              {"", "cuda push=a launch=0 flushed start=b abort", "--", "a!(k b!)", "Nothing was lost"},
		"calls _exit":         {"stuck", "cuda push=a launch=0 sync=0 _exit=6", "--", "a!(k (untimed) stream sync)", "LOST: 1 event launched"},
	} {
		t.Run(name, func(t *testing.T) {
			argv := append([]string{"sh", "-c", `ulimit -c 0; exec "$0" "$@"`, script(t)}, strings.Fields(c.orders)...)
			alone := testkit.Run(t, testkit.Command(t, argv[0], argv[1:]...))
			r := testkit.Trace(t, gpuspan, []string{"FAULT=" + c.fault}, append([]string{c.flag}, argv...)...)
			// Without a tool, NVTX keeps no depths.
			want := strings.ReplaceAll(alone.Stdout, "-2\n", "0\n")
			if r.Stdout != want || r.State.String() != alone.State.String() {
				t.Errorf("got %q and %v, want %q and %v", r.Stdout, r.State, want, alone.State)
			}
			r.Says(t, strings.Split(c.says, "|")...)
			if c.forest != "" {
				r.Spans.Check(t)
				r.Spans.WantForest(t, c.forest)
			}
		})
	}
}

func TestProgramIsUntouchedWhenThePipelineDiesOrStops(t *testing.T) {
	for signal, says := range map[syscall.Signal]string{syscall.SIGKILL: "pipeline process died", syscall.SIGSTOP: "no progress"} {
		job := startScript(t, "", "--buffer-mib=1", "--exit-timeout=200ms")
		job.order("cuda workers=2")
		kill(t, job.Child("gpuspan-agent"), signal)
		job.order("ranges=100000 launches=100000 forks=20 threads=2 depth", "0")
		fmt.Fprintln(job.Input, "exit=7")
		r := job.finish()
		if r.State.ExitCode() != 7 || !strings.Contains(r.Stderr, says) {
			t.Errorf("%v: %s", r.State, r.Stderr)
		}
	}
}

func TestHangThatOutlastsItsTraceStillPointsToItsRange(t *testing.T) {
	t.Parallel()
	r := runScript(t, "stuck", "cuda push=main push=step launch=0 pop sleep=11500 raise=9", "--max-trace-duration=100ms")
	r.Says(t, `k, launched in "step"`)
	window := r.Spans.One(t, "k (suspect)").Parent
	step := r.Spans.OfKind("range").One(t, "step")
	if window.Links[len(window.Links)-1] != step.Ref() || step.Attrs["gpuspan.incomplete"] != true {
		t.Errorf("got %s", r.Spans.Forest())
	}
}

func TestAsAContainersFirstProcess(t *testing.T) {
	cmd := testkit.Command(t, gpuspan, "run", "--endpoint=none", "sh", "-c", `(sleep 0 &); "$0" ranges=2; echo $PPID; exec sleep 60`, script(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	var stderr strings.Builder
	stdout, _ := cmd.StdoutPipe()
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		testkit.Missing(t, "a namespace of pids", "allow user namespaces: "+err.Error())
	}
	var parent int
	if _, err := fmt.Fscan(stdout, &parent); err != nil || parent != 1 {
		t.Errorf("its parent is %d: %v", parent, err)
	}
	kill(t, cmd.Process.Pid, syscall.SIGTERM)
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 143 || !strings.Contains(stderr.String(), "2 ranges") {
		t.Errorf("%v: %s", cmd.ProcessState, &stderr)
	}
}

func TestNsightIsLeftItsCommand(t *testing.T) {
	cmd := testkit.Command(t, gpuspan, "run", "--endpoint=none", "printenv", "CUDA_INJECTION64_PATH")
	cmd.Env = append(cmd.Env, "NSYS_PROFILING_SESSION_ID=1", "CUDA_INJECTION64_PATH=/nsys.so")
	r := testkit.Run(t, cmd).Succeeded(t)
	r.Says(t, "untraced", "Nsight")
	if r.Stdout != "/nsys.so\n" {
		t.Errorf("got %q", r.Stdout)
	}
}

func TestOnlyTheSameUserReachesAJob(t *testing.T) {
	if os.Geteuid() != 0 {
		testkit.Missing(t, "the right to act as another user", "run as root")
	}
	recording := filepath.Join(t.TempDir(), "run")
	job := startScript(t, "", "-o", recording)
	job.order("ranges=1")
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", job.Child("script")))
	sockets, _ := os.ReadFile("/proc/net/unix")
	control := regexp.MustCompile(`gpuspan-control-0-\d+-` + strconv.Itoa(job.Process.Pid) + `-\w+`).Find(sockets)
	setting := func(name string) string {
		return string(regexp.MustCompile(name + "=([^\x00]*)").FindSubmatch(environ)[1])
	}

	public, err := os.MkdirTemp("", "gpuspan-other-") //nolint:usetesting // another user must reach it
	if err != nil || os.Chmod(public, 0o755) != nil || os.Rename(testkit.Compile(t, "testdata/stranger.c"), public+"/stranger") != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(public)
	cmd := testkit.Command(t, public+"/stranger", string(control), setting("GPUSPAN_CORE_SOCKET"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	got := testkit.Run(t, cmd).Succeeded(t).Stdout
	if got != "no answer\nno answer\n" || !strings.Contains(job.Ctl("status"), ", tracing\n") {
		t.Errorf("the other user got %q", got)
	}
	for _, path := range []string{recording, setting("NVTX_INJECTION64_PATH"), filepath.Dir(setting("NVTX_INJECTION64_PATH"))} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	job.finish().Succeeded(t).Says(t, "belongs to user 65534")
}

func TestCoreUnderSanitizers(t *testing.T) {
	sources, _ := filepath.Glob("../internal/capture/core/*.c")
	for _, sanitizer := range []string{"address,undefined", "thread"} {
		t.Run(sanitizer, func(t *testing.T) {
			flags := []string{"-fsanitize=" + sanitizer, "-fno-sanitize-recover=all", "-g"}
			core := testkit.Compile(t, sources[0], append(append(flags, "-shared", "-fPIC", "-fvisibility=hidden", "-Wno-tsan"), sources[1:]...)...)
			// Without random addresses, for which older sanitizers have no room on newer kernels.
			under := []string{"setarch", "-R", "env", "NVTX_INJECTION64_PATH=" + core, "CUDA_INJECTION64_PATH=" + core, "TSAN_OPTIONS=suppressions=testdata/tsan.suppressions:die_after_fork=0"}
			clean := func(r testkit.Result) {
				t.Helper()
				r.Succeeded(t).Lacks(t, "Sanitizer", "runtime error", "No NVTX ranges")
			}
			for source, scenarios := range map[string][]string{"nvtx.c": {"forms", "attributes", "payload_extension", "lengths", "odd_text", "many_threads", "forks", "many_names", "passing_domains"}, "payloads.c": {""}, "deferred.c": {""}} {
				built := testkit.Compile(t, "testdata/"+source, append(flags, "-isystem", testkit.Headers(t, "13.2"))...)
				for _, scenario := range scenarios {
					clean(trace(t, append(under, built, scenario, "é", "9", "4095", "100000")...))
				}
			}
			places := testkit.Compile(t, "testdata/native/places.c", append(flags, "-isystem", testkit.Headers(t, "13.2"))...)
			for _, scenario := range []string{"ordinary", "loader_is_locked", "flood"} {
				clean(trace(t, slices.Concat([]string{"--stacks=all"}, under, []string{places, scenario})...))
			}
			clean(testkit.Trace(t, gpuspan, []string{"FAULT=keeps a buffer"}, append(under, script(t, flags...), "cuda", "launch=0", "flushed")...))

			job := live{testkit.Start(t, gpuspan, []string{"CUPTI_VERSION=130001", "FAULT=any mix"}, append(append([]string{"--buffer-mib=1", "--endpoint=none"}, under...), script(t, flags...))...), testkit.NewCollector(t), t}
			job.order("cuda ranges=1 workers=16 replayers=20 sleep=150") // NVIDIA's header races with its own first call
			for range 5 {
				job.Ctl("pause")
				fmt.Fprintln(job.Input, "profiler launches=500 results")
				job.Ctl("resume")
				job.Line()
				job.Expect("ok")
				job.order("ranges=20000 launches=3000 graph sync=0")
			}
			job.order("join threads=100 forks=3")
			clean(job.finish())
		})
	}
}

func TestDescendantThatRunsOnIsNoSuspectAndNoStall(t *testing.T) {
	cmd := `{ "$0" cuda launch=0 say=up sleep=10000 2>/dev/null & } | head -1`
	r := testkit.Trace(t, gpuspan, []string{"FAULT=stuck"}, "--exit-timeout=200ms", "sh", "-c", cmd, script(t)).Succeeded(t)
	r.Says(t, "is still running", "outlived the command")
	r.Lacks(t, "SUSPECT")
}
