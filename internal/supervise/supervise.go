// Package supervise implements `gpuspan run` as two processes. The supervisor is small: it starts the
// command, forwards signals to it and passes on its exit status. The pipeline process reads and exports the
// events, so a crash there never ends the job.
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

// Run traces c.Argv and returns its exit status. If the command is killed by a signal, this process raises
// the same signal. An error means that the configuration is wrong, and that nothing was run. If tracing
// fails to start for any other reason, this process is replaced by the command, which runs untraced.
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
		p.cancel(c.ExitTimeout)
		return runUntraced(c.Argv, err), nil
	}
	reserveThreads()
	pid, err := spawn(c.Argv, env)
	if err != nil {
		p.cancel(c.ExitTimeout)
		// gpuspan's own variables, processes and descriptors can cause these errors, so the command may start without them.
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
	return exitLike(exit), nil
}

// runUntraced replaces this process with the command. It returns a status only if that fails.
func runUntraced(argv []string, why error) int {
	warn("running the command untraced: %v", why)
	return explainFailure(argv[0], execCommand(argv, os.Environ()))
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

// explainFailure tells the user why the command could not start, and returns the status that a shell would give.
func explainFailure(name string, err error) int {
	if errors.Is(err, syscall.ENOENT) {
		warn("cannot run %q: it, or its interpreter, was not found; check the name and PATH", name)
		return 127
	}
	warn("cannot run %q: %v; it must be an executable file", name, err)
	return 126
}

// exitLike ends this process with the signal that killed the command, if there was one. It returns the exit
// status if there was none, or if this process is PID 1, which a signal of its own cannot kill.
func exitLike(exit job.Exit) int {
	if exit.Signal != 0 {
		raiseDefault(syscall.Signal(exit.Signal))
	}
	return exit.Code
}

// warn writes a message to stderr. It gives up if the write blocks, so that the exit status is not held back.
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
