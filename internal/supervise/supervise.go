// Package supervise is `gpuspan run`: a small process that holds the command's signals and exit
// status, and a second one for the pipeline, whose crash therefore never ends the job.
package supervise

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/session"
)

// Run traces c.Argv and returns its exit status. If the command was killed by a signal, so is
// this process. An error means that the configuration is wrong, and that nothing was run. If
// tracing fails to start for any other reason, this process becomes the command.
//
// Run takes over the process's signals, children, stdin and stdout. The program must ignore
// SIGPIPE, or a message to a broken stderr would end it, and must call [ServePipeline] when its
// only argument is [PipelineCommand].
func Run(c session.Config) (status int, err error) {
	runtime.LockOSThread()
	c.PID = os.Getpid()
	if err := checkForNsight(c.Argv[0]); err != nil {
		return runUntraced(c.Argv, err), nil
	}
	p, env, err := startPipeline(c)
	if errors.Is(err, errConfig) {
		return 0, err
	}
	if err != nil {
		return runUntraced(c.Argv, err), nil
	}
	signals, err := catchSignals()
	if err != nil {
		p.dismiss(c.ExitTimeout)
		return runUntraced(c.Argv, err), nil
	}
	reserveThreads()
	pid, err := spawn(c.Argv, env)
	if err != nil {
		p.dismiss(c.ExitTimeout)
		// These can come of gpuspan's own variables, processes and descriptors.
		if slices.Contains([]error{syscall.E2BIG, syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}, err) {
			return runUntraced(c.Argv, fmt.Errorf("starting it traced: %w", err)), nil
		}
		return explainFailure(c.Argv[0], err), nil
	}
	releaseDescriptors()
	cmd := command{pid: pid, witness: startWitness()}
	p.begin(pid)
	exit := cmd.wait(signals)
	cmd.witness.stop()
	p.finish(request{Exit: exit}, c.ExitTimeout, signals)
	return leave(exit), nil
}

// runUntraced replaces this process with the command. It returns a status only if that fails.
func runUntraced(argv []string, why error) int {
	warn("running the command untraced: %v", why)
	return explainFailure(argv[0], become(argv, os.Environ()))
}

// reserveThreads leaves the Go runtime with all the threads that the supervisor will need. The
// command may use up the limit of processes, and the runtime dies if it is refused a thread.
func reserveThreads() {
	const spare = 6
	runtime.GOMAXPROCS(1)
	var locked, unlocked sync.WaitGroup
	locked.Add(spare)
	for range spare {
		unlocked.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	unlocked.Wait()
}

// checkForNsight returns an error if the command is under one of NVIDIA's profilers, or is one.
// They replace the variables that gpuspan needs, and the driver serves only one tool.
func checkForNsight(command string) error {
	name := filepath.Base(command)
	if name == "nsys" || name == "ncu" || os.Getenv("NSYS_PROFILING_SESSION_ID") != "" || os.Getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") != "" {
		return errors.New("Nsight is profiling it, and CUDA serves one tool at a time; leave out either Nsight or gpuspan") //nolint:staticcheck // a name
	}
	return nil
}

// explainFailure returns the status that a shell would give.
func explainFailure(name string, err error) int {
	if errors.Is(err, syscall.ENOENT) {
		warn("cannot run %q: it, or its interpreter, was not found; check the name and PATH", name)
		return 127
	}
	warn("cannot run %q: %v; it must be an executable file", name, err)
	return 126
}

// leave returns only if there is no signal to die of, or this process cannot, being PID 1.
func leave(exit job.Exit) int {
	if exit.Signal != 0 {
		raiseDefault(syscall.Signal(exit.Signal))
	}
	return exit.Code
}

// warn gives up on a stderr that blocks, which must not hold back the exit status.
func warn(format string, args ...any) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		fmt.Fprintf(os.Stderr, "gpuspan: %s\n", display.Printable(fmt.Sprintf(format, args...)))
	}()
	select {
	case <-written:
	case <-time.After(200 * time.Millisecond):
	}
}
