package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// shell runs a script with $RUN for gpuspan run, $NVTX for a program and $0 for an empty folder.
func shell(t *testing.T, script string) testkit.Result {
	t.Helper()
	cmd := testkit.Command(t, "bash", "-c", script, t.TempDir())
	cmd.Env = append(cmd.Env, "RUN="+gpuspan+" run --endpoint=none", "NVTX="+program(t, "nvtx.c"))
	return testkit.Run(t, cmd)
}

// publicFolder returns a folder that other users can reach, with copies of the files.
func publicFolder(t *testing.T, files ...string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		testkit.Missing(t, "the right to act as another user", "run as root")
	}
	folder, err := os.MkdirTemp("", "gpuspan-other-") //nolint:usetesting // another user must reach it
	if err != nil || os.Chmod(folder, 0o755) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	testkit.Run(t, testkit.Command(t, "cp", append(files, folder)...)).Succeeded(t)
	return folder
}

func TestCommandStartsAndEndsWhateverItsSurroundings(t *testing.T) {
	cli(t, "run", "--endpoint=none", "true").Succeeded(t) // builds the library
	const brokenStderr = `mkfifo "$0/f"; exec 3<>"$0/f" 2>"$0/f" 3<&-`
	for setup, says := range map[string]string{
		"ulimit -v 300000":                                    "raise ulimit -v",
		"ulimit -v 1000000":                                   "raise ulimit -v",
		"ulimit -v 1600000":                                   "ran for",
		"ulimit -d 100000":                                    "raise ulimit -d",
		"ulimit -d 270000":                                    "ran for",
		"ulimit -n 12":                                        "raise ulimit -n",
		"ulimit -n 32":                                        "ran for",
		"ulimit -s 128":                                       "ran for",
		"ulimit -s 4000000 -v 4000000":                        "ran for",
		"ulimit -f 0; export GPUSPAN_OUTPUT=$0/r":             "file too large",
		"ulimit -i 0 -l 0 -q 0 -m 1 -t 5":                     "ran for",
		"export GOMEMLIMIT=4G":                                "GOMEMLIMIT is malformed",
		"export GOMEMLIMIT=4GiB":                              "ran for",
		"export XDG_CACHE_HOME=$0 CC=false":                   "untraced",
		"export XDG_STATE_HOME=/dev/null/x":                   "ran for",
		"unset HOME":                                          "ran for",
		"exec 2>&-":                                           "",
		"exec 2>/dev/full":                                    "",
		brokenStderr + "; export GPUSPAN_SERVCE=x":            "",
		brokenStderr + "; export NSYS_PROFILING_SESSION_ID=1": "",
		brokenStderr + "; ulimit -v 300000":                   "",
	} {
		const command = ` sh -c 'ulimit -a; grep Sig[IB] /proc/self/status; ls /proc/self/fd; exit 7'`
		alone, r := shell(t, setup+"; exec"+command), shell(t, setup+"; exec $RUN --"+command)
		if r.State.ExitCode() != 7 || r.Stdout != alone.Stdout || !strings.Contains(r.Stderr, says) {
			t.Errorf("after %s: %v\n%s%s\nwant %q and\n%s", setup, r.State, r.Stdout, r.Stderr, says, alone.Stdout)
		}
	}
}

func TestCommandIsFoundWithoutTheGoRuntime(t *testing.T) {
	help := cli(t, "run", "--help").Stdout
	for _, flag := range flagsOf(t, "run") {
		if !strings.Contains(help, flag+"  ") { // the name of a value follows
			flag += " x"
		}
		r := shell(t, "ulimit -v 300000; $RUN "+flag+" echo ran")
		if r.Stdout != "ran\n" {
			t.Errorf("with %s it printed %q, %s", flag, r.Stdout, r.Stderr)
		}
	}
	for _, line := range []string{"--paused true -- echo ran", "--paused true echo ran", "-o -- echo ran", "--service a echo -- ran", "--help echo ran"} {
		r := shell(t, "ulimit -v 300000; $RUN "+line)
		if r.State.Success() || r.Stdout != "" {
			t.Errorf("%s was run: %v, %q", line, r.State, r.Stdout)
		}
	}
}

func TestCommandRunsIfItsEnvironmentHasNoRoomForOurs(t *testing.T) {
	// With this stack, the kernel allows 128 KiB for arguments and variables. The script adds ever
	// less of them, until gpuspan itself can be started.
	shell(t, `ulimit -s 512
		for ((size = 131000; size > 0; size -= 50)); do
			said=$(X=$(printf %*s $size) $RUN -- echo ran 2>&1)
			[[ $said = *gpuspan:\ running* || $said != *"too long"* ]] && break
		done 2>/dev/null
		echo "$said"`).Prints(t, `untraced: .*too long\nran\n`)
}

func TestCommandStartsUnderALimitOfProcesses(t *testing.T) {
	folder := publicFolder(t, gpuspan)
	user := &syscall.Credential{Uid: 65534, Gid: 65534} // the limit does not bind root
	cmd := testkit.Command(t, "bash", "-c", `ulimit -u 2; exec ./gpuspan run --endpoint=none -- sh -c 'exit 7'`)
	cmd.Dir, cmd.SysProcAttr = folder, &syscall.SysProcAttr{Credential: user}
	r := testkit.Run(t, cmd)
	r.Says(t, "raise ulimit -u")
	if r.State.ExitCode() != 7 {
		t.Errorf("it ended with %v", r.State)
	}
}

func TestSupervisorStartsNoThreadOnceTheCommandRuns(t *testing.T) {
	job := startSignals(t)
	threads := func() int {
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", job.Process.Pid))
		return len(tasks)
	}
	before := threads()
	kill(t, job.Child("gpuspan-agent"), syscall.SIGKILL)
	for range 20 {
		kill(t, job.Process.Pid, syscall.SIGUSR1)
		job.Expect("10")
	}
	after := threads()
	if after != before || before == 0 {
		t.Errorf("it had %d threads, and now has %d", before, after)
	}
	job.Finish().Succeeded(t)
}

func TestWarningThatDoesNotFitStderrSignalsNobody(t *testing.T) {
	cli(t, "run", "--endpoint=none", "true").Succeeded(t)
	r := shell(t, `ulimit -f 0; exec $RUN -- sh -c 'for pid in $(cat /proc/$PPID/task/*/children); do
		grep -q gpuspan-agent /proc/$pid/comm && kill -9 $pid && echo killed; done; sleep 0.3; exit 7' 2>"$0/stderr"`)
	if r.State.ExitCode() != 7 || r.Stdout != "killed\n" {
		t.Errorf("it printed %q, and ended with %v", r.Stdout, r.State)
	}
}

func TestFileSizeLimitDoesNotHideAProcess(t *testing.T) {
	job := start(t, "--endpoint=none", "sh", "-c", `ulimit -f 1; exec "$0" live`, program(t, "nvtx.c"))
	job.Expect("ready")
	testkit.Eventually(t, "the agent to see its range", func() bool { return strings.Contains(job.Ctl("status"), "in main") })
	r := job.Finish().Succeeded(t)
	r.Says(t, "Nothing was lost")
	r.Lacks(t, "not traced")
}

func TestFullDiskCostsOnlyTheRecording(t *testing.T) {
	r := shell(t, `exec unshare -rm sh -c 'mount -t tmpfs -o size=4k none "$0" || exit; cat /dev/zero >"$0/fill" 2>/dev/null
		echo full; exec $RUN -o "$0/r" -- sh -c "$NVTX simple; exit 7"' "$0"`)
	if r.Stdout != "full\n" {
		testkit.Missing(t, "a small disk", "allow user namespaces: "+r.Stderr)
	}
	r.Says(t, "no space left", "1 range")
	if r.State.ExitCode() != 7 {
		t.Errorf("it ended with %v", r.State)
	}
}

func TestClearingTheCacheHidesNoProcess(t *testing.T) {
	cli(t, "run", "--endpoint=none", "true").Succeeded(t)
	const own = `cp -r "$XDG_CACHE_HOME" "$0/cache"; export XDG_CACHE_HOME=$0/cache XDG_STATE_HOME=$0/state; `
	shell(t, own+`$RUN -- sh -ec '$NVTX simple; rm -r "$XDG_CACHE_HOME"; $NVTX simple'`).Succeeded(t).Says(t, "2 ranges")
	shell(t, own+`$RUN -- sh -ec 'rm -f "$NVTX_INJECTION64_PATH"; $NVTX simple'`).Succeeded(t).Says(t, "was deleted during the run")
}

func TestDescendantThatBecomesAnotherUserIsNamed(t *testing.T) {
	folder := publicFolder(t, program(t, "nvtx.c"))
	cliWith(t, []string{"XDG_STATE_HOME=" + folder + "/state"}, "run", "--endpoint=none", "--",
		testkit.Program(t, "setpriv"), "--reuid=65534", folder+"/nvtx", "simple").Succeeded(t).Says(t, "is not traced: it belongs to user 65534")
}

func TestTimeNamespacesLeaveTimesTrue(t *testing.T) {
	r := shell(t, "unshare -rT -f true")
	if !r.State.Success() {
		testkit.Missing(t, "a time namespace", "use Linux 5.6 or later, and allow user namespaces: "+r.Stderr)
	}
	shifted := func(seconds string) []string { return []string{"unshare", "-rT", "--monotonic=" + seconds, "-f"} }
	for _, c := range []struct{ agent, command []string }{{nil, shifted("-20")}, {nil, shifted("100000")}, {shifted("100000"), nil}} {
		collector := testkit.NewCollector(t)
		argv := slices.Concat(c.agent, []string{gpuspan, "run", "--endpoint", collector.GRPC, "--"}, c.command,
			[]string{script(t), "cuda", "push=a", "launch=0", "sleep=20", "pop"})
		began := time.Now()
		testkit.Run(t, testkit.Command(t, argv[0], argv[1:]...)).Succeeded(t).Says(t, "Nothing was lost")
		for _, name := range []string{"a", "k"} {
			s := collector.Spans().One(t, name)
			if s.Start < began.UnixNano() || s.End > time.Now().UnixNano() || name == "a" && s.End-s.Start < 20e6 {
				t.Errorf("%v: %s ran from %d to %d, in a run from %d", c, name, s.Start, s.End, began.UnixNano())
			}
		}
	}
}
