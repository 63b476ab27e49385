//go:build gpu

package gpu

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// This file runs the programs in programs/loops. Starting takes far longer than their loops do, so they all
// start together, and then take turns on the GPU. stopwatch.py describes their side of that.

// A program that exceeds one of these limits is no longer waited for, but may still finish.
const (
	startLimit = 70 * time.Second
	turnLimit  = 12 * time.Second
)

// A loopRun is one program under gpuspan.
type loopRun struct {
	name, recording string
	input           io.WriteCloser
	ready           chan struct{} // closed once it waits for its turn, or has ended
	measured        chan struct{} // closed once it has printed its figures, or has ended
	ended           chan struct{}

	// These are valid once it has ended.
	figures string // its line of JSON
	stderr  bytes.Buffer
	err     error
}

// startLoop starts a command, which is a file in programs/loops and its arguments.
func startLoop(t *testing.T, name, command string) *loopRun {
	t.Helper()
	r := &loopRun{
		name: name, recording: filepath.Join(cmp.Or(*keep, t.TempDir()), "loop-"+name+".gpuspan"),
		ready: make(chan struct{}), measured: make(chan struct{}), ended: make(chan struct{}),
	}
	argv := strings.Fields(command)
	source, build := filepath.Join("programs/loops", argv[0]), func() error { return nil }
	argv[0] = filepath.Join(work, strings.TrimSuffix(source, ".cu"))
	if filepath.Ext(source) == ".cu" {
		build = compile(source)
	} else {
		argv = slices.Insert(argv, 0, "python3")
	}
	cmd := testkit.Command(t, filepath.Join(binaries, "gpuspan"), slices.Concat([]string{"run", "--endpoint=none", "-o", r.recording, "--"}, argv)...)
	// The other variables keep a program from taking all of the GPU's memory or all of the cores.
	cmd.Env = append(cmd.Env, "TAKE_TURNS=1", "XLA_PYTHON_CLIENT_PREALLOCATE=false", "OMP_NUM_THREADS=1", "TORCHINDUCTOR_COMPILE_THREADS=1")
	cmd.Stderr = &r.stderr
	output, err := cmd.StdoutPipe()
	if err == nil {
		r.input, err = cmd.StdinPipe()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		ready, measured := sync.OnceFunc(func() { close(r.ready) }), sync.OnceFunc(func() { close(r.measured) })
		defer func() { ready(); measured(); close(r.ended) }()
		if r.err = build(); r.err != nil {
			return
		}
		if r.err = cmd.Start(); r.err != nil {
			return
		}
		for lines := bufio.NewScanner(output); lines.Scan(); {
			switch line := lines.Text(); {
			case line == "ready":
				ready()
			case strings.HasPrefix(line, `{"steps"`):
				r.figures = line
				measured()
			}
		}
		r.err = cmd.Wait()
	}()
	return r
}

// takeTurns gives each run the GPU to itself, and returns when all have ended.
func takeTurns(t *testing.T, runs []*loopRun) {
	t.Helper()
	began := time.Now()
	var punctual, late []*loopRun
	for _, r := range runs {
		if closesWithin(r.ready, startLimit-time.Since(began)) {
			punctual = append(punctual, r)
		} else {
			t.Logf("%s is not ready, and may disturb the others", r.name)
			late = append(late, r)
		}
	}
	t.Logf("starting took %.1f s", time.Since(began).Seconds())
	for _, r := range slices.Concat(punctual, late) {
		began = time.Now()
		_, _ = io.WriteString(r.input, "\n") // fails if the program has ended, which its own test reports
		closesWithin(r.measured, turnLimit)
		t.Logf("the turn of %s took %.1f s", r.name, time.Since(began).Seconds())
	}
	// An exit would disturb the loop whose turn it is, so none was allowed until now.
	for _, r := range runs {
		_ = r.input.Close()
	}
	for _, r := range runs {
		<-r.ended
	}
}

func closesWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(max(limit, time.Millisecond)):
		return false
	}
}
