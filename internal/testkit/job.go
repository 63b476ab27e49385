package testkit

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Job is a running gpuspan in a process group of its own, whose command can be talked to.
type Job struct {
	*exec.Cmd
	Input io.WriteCloser

	t      testing.TB
	stdout *bufio.Scanner
	stderr strings.Builder
}

// Start starts `gpuspan run args...` with more variables.
func Start(t testing.TB, gpuspan string, env []string, args ...string) *Job {
	t.Helper()
	j := &Job{Cmd: Command(t, gpuspan, append([]string{"run"}, args...)...), t: t}
	j.Env, j.SysProcAttr = append(j.Env, env...), &syscall.SysProcAttr{Setpgid: true}
	j.Input, _ = j.StdinPipe()
	stdout, _ := j.StdoutPipe()
	j.stdout, j.Stderr = bufio.NewScanner(stdout), &j.stderr
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	return j
}

// Line returns the command's next line.
func (j *Job) Line() string {
	j.stdout.Scan()
	return j.stdout.Text()
}

// Expect stops the test unless that is the command's next line.
func (j *Job) Expect(line string) {
	j.t.Helper()
	got := j.Line()
	if got != line {
		j.t.Fatalf("the command printed %q, want %q\n%s", got, line, j.Finish().Stderr)
	}
}

// Finish ends the command's input, and waits for gpuspan.
func (j *Job) Finish() Result {
	_ = j.Input.Close()
	var rest strings.Builder
	for j.stdout.Scan() {
		fmt.Fprintln(&rest, j.stdout.Text())
	}
	_ = j.Wait()
	return Result{Stdout: rest.String(), Stderr: j.stderr.String(), State: j.ProcessState}
}

// Child returns the pid of the supervisor's child with this name.
func (j *Job) Child(name string) int {
	j.t.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		f := strings.Fields(string(stat))
		if len(f) > 3 && f[1] == "("+name+")" && f[3] == strconv.Itoa(j.Process.Pid) {
			pid, _ := strconv.Atoi(f[0])
			return pid
		}
	}
	j.t.Fatalf("no child is named %s", name)
	return 0
}

// Ctl returns what `gpuspan ctl args...` prints for the job.
func (j *Job) Ctl(args ...string) string {
	j.t.Helper()
	r := Run(j.t, Command(j.t, j.Path, append(append([]string{"ctl"}, args...), strconv.Itoa(j.Process.Pid))...))
	if !r.State.Success() {
		job := j.Finish()
		j.t.Fatalf("ctl %s: %v\n%s\nthe job: %v\n%s", args, r.State, r.Stderr, job.State, job.Stderr)
	}
	return r.Stdout
}

// ResidentMiB returns the memory that a process has in use.
func ResidentMiB(pid int) (size int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(text), &size, &size)
	return size * os.Getpagesize() >> 20
}
