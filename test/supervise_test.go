package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// Each script is run by a shell with and without gpuspan in $RUN.
func TestCommandBehavesAsWithoutGpuspan(t *testing.T) {
	folder := filepath.Join(t.TempDir(), `a "b" é`)
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(folder+"/no shebang's", []byte(`printf '[%s]' "$@"`), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, script := range map[string]string{
		"arguments":        `$RUN "$0/no shebang's" '' 'a  b' '"' "'" '$HOME' é "$(printf '\377\n.')" --help -- --endpoint`,
		"environment":      `X="$(printf 'a\n\377')" $RUN printenv X LD_LIBRARY_PATH LD_PRELOAD`,
		"stdin":            `printf 'a\0b' | $RUN cat`,
		"status":           `$RUN sh -c 'exit 42'`,
		"signal":           `exec $RUN sh -c 'kill -TERM $$'`,
		"crash":            `ulimit -c 0; exec $RUN sh -c 'kill -SEGV $$'`,
		"not found":        `$RUN no-such-command`,
		"not executable":   `$RUN /etc/passwd`,
		"ignored signals":  `trap '' HUP QUIT PIPE USR1; $RUN grep -E 'Sig(Ign|Blk)' /proc/self/status`,
		"default signals":  `$RUN grep -E 'Sig(Ign|Blk)' /proc/self/status`,
		"limit of files":   `ulimit -Sn 512; $RUN sh -c 'ulimit -Sn'`,
		"timer slack":      `$RUN cat /proc/self/timerslack_ns`,
		"descriptors":      `$RUN ls /proc/self/fd 3</dev/null 7</dev/null`,
		"closed stdin":     `$RUN ls /proc/self/fd <&-`,
		"signal to parent": `trap 'echo parent got it' USR1; $RUN sh -c 'kill -USR1 $PPID; sleep 0.3; echo alive'; true`,
		"passed pipe ends": `rm -f "$0/f"; mkfifo "$0/f"; { $RUN sh -c 'exec 5>&- >&-; cat "$0" >/dev/null' "$0/f" 5>&1 & } | cat; echo >"$0/f"`,
		"reader goes away": `{ $RUN yes; echo $? >"$0/status"; } | head -1; cat "$0/status"`,
	} {
		t.Run(name, func(t *testing.T) {
			run := func(wrapper string) string {
				cmd := testkit.Command(t, "sh", "-c", script, folder)
				cmd.Env = append(cmd.Env, "RUN="+wrapper)
				r := testkit.Run(t, cmd)
				return fmt.Sprintf("%v: %q", r.State, r.Stdout)
			}
			got, want := run(gpuspan+" run --endpoint=none"), run("")
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func startSignals(t *testing.T, flags ...string) *testkit.Job {
	t.Helper()
	r := start(t, append(append([]string{"--endpoint=none"}, flags...), testkit.Compile(t, "testdata/signals.c"))...)
	r.Expect("00")
	// Once one signal has come through, the supervisor is ready for any.
	kill(t, r.Process.Pid, syscall.SIGUSR2)
	r.Expect("12")
	return r
}

func TestEachSignalArrivesOnce(t *testing.T) {
	r := startSignals(t)
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGPROF, 34, 40} {
		for _, target := range []int{r.Process.Pid, -r.Process.Pid} {
			kill(t, target, s)
			r.Expect(fmt.Sprintf("%02d", int(s)))
			// Two more round trips would bring a repeat to light.
			for range 2 {
				kill(t, r.Process.Pid, syscall.SIGUSR2)
				r.Expect("12")
			}
		}
	}
	result := r.Finish().Succeeded(t)
	if result.Stdout != "" {
		t.Errorf("more signals came: %s", result.Stdout)
	}
}

func TestJobControlStopsAndResumesBoth(t *testing.T) {
	r := startSignals(t)
	command := r.Child("signals")
	for _, target := range []int{-r.Process.Pid, r.Process.Pid} {
		kill(t, target, syscall.SIGTSTP)
		awaitState(t, command, "T")
		awaitState(t, r.Process.Pid, "T")
		kill(t, target, syscall.SIGCONT)
		kill(t, r.Process.Pid, syscall.SIGUSR2)
		r.Expect("12")
	}
	// A debugger's or a scheduler's stop of the command alone must not strand the supervisor.
	kill(t, command, syscall.SIGSTOP)
	awaitState(t, command, "T")
	kill(t, command, syscall.SIGCONT)
	r.Finish().Succeeded(t)
}

func TestCommandHasTheTerminal(t *testing.T) {
	master, terminal := openTerminal(t)
	cmd := testkit.Command(t, gpuspan, "run", "--endpoint=none", "sh", "-c", `test -t 0 -a -t 1 && read x </dev/tty && echo "got $x" && exec cat`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	var screen []byte
	typeAndAwait := func(keys, text string) {
		fmt.Fprint(master, keys)
		for chunk := make([]byte, 4096); !strings.Contains(string(screen), text); {
			n, err := master.Read(chunk)
			screen = append(screen, chunk[:n]...)
			if err != nil {
				t.Fatalf("the terminal never showed %q: %s", text, screen)
			}
		}
	}
	typeAndAwait("hello\n", "got hello")
	typeAndAwait("again\n", "again\r\nagain")
	typeAndAwait("\x03", "sh ran for")
	_ = cmd.Wait()
	if cmd.ProcessState.String() != "signal: interrupt" {
		t.Errorf("Ctrl-C ended it with %v", cmd.ProcessState)
	}
}

func TestKillingTheSupervisorKillsTheCommandButNotTheTraces(t *testing.T) {
	c := testkit.NewCollector(t)
	r := start(t, "--endpoint", c.GRPC, program(t, "nvtx.c"), "live")
	r.Expect("ready")
	command := r.Child("nvtx")
	testkit.Eventually(t, "the pipeline to know the command", func() bool {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", r.Child("gpuspan-agent")))
		return strings.Contains(string(maps), "memfd:gpuspan")
	})
	kill(t, r.Process.Pid, syscall.SIGKILL)
	awaitState(t, command, "ZX")
	r.Finish()
	c.Spans().WantForest(t, "main!(step(forward) step(forward))")
}

func TestDeadPipelineLeavesTheCommandRunning(t *testing.T) {
	r := startSignals(t)
	kill(t, r.Child("gpuspan-agent"), syscall.SIGKILL)
	kill(t, r.Process.Pid, syscall.SIGUSR1)
	r.Expect("10")
	r.Finish().Succeeded(t).Says(t, "the pipeline process died")
}

func TestStoppedPipelineDoesNotHoldTheExit(t *testing.T) {
	r := startSignals(t, "--exit-timeout=100ms")
	kill(t, r.Child("gpuspan-agent"), syscall.SIGSTOP)
	r.Finish().Succeeded(t).Says(t, "no progress for 100ms")
}

func TestSilentCollectorCostsOnlyTheExitTimeout(t *testing.T) {
	c := testkit.NewCollector(t)
	c.SetAnswer(func(ctx context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	cli(t, "run", "--endpoint", c.GRPC, "--exit-timeout=1", "--spool-size=0", program(t, "nvtx.c"), "forms").Succeeded(t).
		Says(t, "LOST: 11 events neither delivered", "Sent 0 spans")
}

// slowToEnd starts a job whose collector holds its first answer back until the channel is closed,
// and returns once the command has ended and the collector has been asked.
func slowToEnd(t *testing.T, timeout string) (job *testkit.Job, answer chan struct{}) {
	t.Helper()
	c, asked, answer := testkit.NewCollector(t), make(chan struct{}, 100), make(chan struct{})
	c.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		asked <- struct{}{}
		<-answer
		return nil, nil
	})
	job = start(t, "--endpoint", c.GRPC, "--exit-timeout", timeout, "true")
	<-asked
	return job, answer
}

func TestSuspendingAJobAsItEndsLosesNothing(t *testing.T) {
	t.Parallel()
	job, answer := slowToEnd(t, "1s")
	agent := job.Child("gpuspan-agent")
	kill(t, job.Process.Pid, syscall.SIGSTOP)
	kill(t, agent, syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond)
	kill(t, job.Process.Pid, syscall.SIGCONT)
	time.Sleep(50 * time.Millisecond)
	kill(t, agent, syscall.SIGCONT)
	time.Sleep(50 * time.Millisecond)
	close(answer)
	job.Finish().Succeeded(t).Says(t, "Sent 1 span")
}

func TestHugeExitTimeoutWaits(t *testing.T) {
	for _, timeout := range []string{"500000h", "2562047h"} {
		job, answer := slowToEnd(t, timeout)
		time.Sleep(150 * time.Millisecond)
		close(answer)
		job.Finish().Succeeded(t).Says(t, "Sent 1 span")
	}
}

func TestThrottledPipelineIsNotTakenForStalled(t *testing.T) {
	t.Parallel()
	const timeout = 500 * time.Millisecond
	job := start(t, "--endpoint", testkit.NewCollector(t).GRPC, "--exit-timeout", timeout.String(), "--buffer-mib=256",
		"sh", "-c", `echo up; read x; "$0" ranges=1500000 exit=0; echo over`, script(t))
	job.Expect("up")
	agent := job.Child("gpuspan-agent")
	kill(t, agent, syscall.SIGSTOP)
	fmt.Fprintln(job.Input)
	job.Expect("over")
	cpuTime := func() time.Duration {
		var used unix.Timespec
		_ = unix.ClockGettime(int32(^agent<<3|2), &used)
		return time.Duration(used.Nano())
	}
	// It outlasts the six timeouts that a slow collector is given, and one more.
	for began := time.Now(); time.Since(began) < 8*timeout && syscall.Kill(agent, syscall.SIGCONT) == nil; time.Sleep(timeout / 10) {
		for from := cpuTime(); cpuTime() >= from && cpuTime() < from+2*time.Millisecond && time.Since(began) < 8*timeout; {
			time.Sleep(200 * time.Microsecond)
		}
		_ = syscall.Kill(agent, syscall.SIGSTOP)
	}
	_ = syscall.Kill(agent, syscall.SIGCONT)
	job.Finish().Succeeded(t).Says(t, "1,500,000 ranges")
}

func TestCommandRunsUntracedIfTheLibraryCannotBeBuilt(t *testing.T) {
	cmd := testkit.Command(t, gpuspan, "run", "--endpoint=none", "echo", "ran")
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+t.TempDir(), "CC=no-such-compiler")
	r := testkit.Run(t, cmd).Succeeded(t)
	r.Says(t, "untraced", "install a C compiler")
	if r.Stdout != "ran\n" {
		t.Errorf("stdout is %q", r.Stdout)
	}
}

func TestDescendantThatOutlivesTheCommandIsNamed(t *testing.T) {
	c := testkit.NewCollector(t)
	fifo := filepath.Join(t.TempDir(), "fifo")
	r := start(t, "--endpoint", c.GRPC, "sh", "-c", `mkfifo "$1"; exec 3<&0; "$0" live <&3 >"$1" 2>&1 & read x <"$1"`, program(t, "nvtx.c"), fifo)
	if err := r.Wait(); err != nil {
		t.Fatal(err)
	}
	r.Finish().Says(t, "is still running, and is no longer traced")
	c.Spans().WantForest(t, "main!(step(forward) step(forward))")
}
