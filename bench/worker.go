package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A tool is a way to run a program.
type tool struct {
	name    string
	wrapper []string
}

// A worker is one of programs/, under a tool. It waits for orders, so that tools can take turns
// far more often than their programs could start.
type worker struct {
	tool
	cmd             *exec.Cmd
	output          strings.Builder
	orders, answers *os.File
	lines           *bufio.Reader
}

// An order runs a workload on some threads.
type order struct {
	workload string
	threads  int
	seconds  float64
}

// An answer has nanoseconds for each unit of work.
type answer struct {
	pid                       int
	units, mean, median, tail float64
}

func (b *bench) start(t tool, program ...string) *worker {
	folder := must(os.MkdirTemp(b.work, ""))
	// Orders and answers have their own pipes, since nsys writes to stdout.
	fifo := func(name string) *os.File {
		path := filepath.Join(folder, name)
		must(0, unix.Mkfifo(path, 0o600))
		return must(os.OpenFile(path, os.O_RDWR, 0))
	}
	w := &worker{tool: t, orders: fifo("orders"), answers: fifo("answers")}
	argv := slices.Concat(t.wrapper, program, []string{w.orders.Name(), w.answers.Name()})
	w.cmd, w.lines = exec.Command(argv[0], argv[1:]...), bufio.NewReader(w.answers)
	w.cmd.Dir, w.cmd.Stdout, w.cmd.Stderr, w.cmd.WaitDelay = folder, &w.output, &w.output, time.Second
	must(0, w.cmd.Start())
	return w
}

func (w *worker) send(o order) { fmt.Fprintln(w.orders, o.workload, o.threads, o.seconds) }

func (w *worker) receive() (a answer) {
	must(0, w.answers.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := fmt.Fscanln(w.lines, &a.pid, &a.units, &a.mean, &a.median, &a.tail); err != nil {
		_, _ = w.cmd.Process.Kill(), w.cmd.Wait()
		log.Fatalf("%s: %v\n%s", w.name, err, &w.output)
	}
	return a
}

func (w *worker) do(o order) answer {
	w.send(o)
	return w.receive()
}

// stop ends the worker. It prints a note if gpuspan lost anything, or could not keep to its budget.
func (w *worker) stop() {
	_ = w.orders.Close()
	_, _ = w.cmd.Wait(), w.answers.Close()
	for line := range strings.Lines(w.output.String()) {
		if strings.Contains(line, "LOST") || strings.Contains(line, "--max-overhead") {
			fmt.Printf("  (%s: %.170s)\n", w.name, strings.TrimSpace(line))
		}
	}
}

// agent returns the pid of the pipeline process.
func (w *worker) agent() int {
	pid := childOf(w.cmd.Process.Pid, "gpuspan-agent")
	if pid == 0 {
		log.Fatalf("%s has no agent", w.name)
	}
	return pid
}

// childOf returns the pid of a process's child with that name, or 0.
func childOf(parent int, name string) int {
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		f := strings.Fields(string(stat))
		if len(f) > 3 && f[1] == "("+name+")" && f[3] == strconv.Itoa(parent) {
			return must(strconv.Atoi(f[0]))
		}
	}
	return 0
}

func cpuSeconds(pid int) float64 {
	const scheduled = 2 // as in clock_getcpuclockid
	var t unix.Timespec
	must(0, unix.ClockGettime(int32(^pid<<3|scheduled), &t))
	return float64(t.Nano()) / 1e9
}

// peakMiB returns the most memory that a process has had in use, or 0 once it has ended.
func peakMiB(pid int) (kibibytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
}

// peakOf runs a command and polls its peak memory. The command's rusage is no use, since it would start from this process's own peak.
func peakOf(cmd *exec.Cmd) (peak float64) {
	must(0, cmd.Start())
	for now := peakMiB(cmd.Process.Pid); now > 0; now = peakMiB(cmd.Process.Pid) {
		peak = now
		time.Sleep(time.Millisecond)
	}
	must(0, cmd.Wait())
	return peak
}
