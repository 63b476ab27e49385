package testkit

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A Result is what a command did.
type Result struct {
	Stdout, Stderr string
	State          *os.ProcessState
	Spans          Spans
	Metrics        Metrics
}

// CommandLimit is how long a command may run before it counts as hung. Only TestMain may change it.
var CommandLimit = 3 * time.Minute

// Command returns a command that is killed if it hangs, or outlives the test.
func Command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), CommandLimit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.WaitDelay = os.Environ(), 5*time.Second
	return cmd
}

// Run runs cmd to its end, whatever its exit status.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), State: cmd.ProcessState}
}

// Trace runs `gpuspan run args...` with a collector and more variables. The ledger must balance.
func Trace(t testing.TB, gpuspan string, env []string, args ...string) Result {
	t.Helper()
	c := NewCollector(t)
	cmd := Command(t, gpuspan, append([]string{"run", "--endpoint", c.GRPC}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	r := Run(t, cmd)
	r.Spans, r.Metrics = c.Spans(), c.Metrics()
	r.Lacks(t, "do not add up", "the pipeline", "DATA RACE")
	return r
}

// Succeeded stops the test unless the exit status is 0.
func (r Result) Succeeded(t testing.TB) Result {
	t.Helper()
	if !r.State.Success() {
		t.Fatalf("%v\n%s%s", r.State, r.Stdout, r.Stderr)
	}
	return r
}

// Says checks that stderr has each of the texts.
func (r Result) Says(t testing.TB, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			t.Errorf("stderr lacks %q:\n%s", text, r.Stderr)
		}
	}
}

// Prints checks that stdout matches each of the regular expressions.
func (r Result) Prints(t testing.TB, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(r.Stdout) {
			t.Errorf("stdout lacks %q:\n%s%s", pattern, r.Stdout, r.Stderr)
		}
	}
}

// Lacks checks that stderr has none of the texts.
func (r Result) Lacks(t testing.TB, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stderr, text) {
			t.Errorf("stderr has %q:\n%s", text, r.Stderr)
		}
	}
}

// Eventually waits for something that another process or goroutine is doing.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
