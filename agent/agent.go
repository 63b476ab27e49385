// Package agent traces a Go program from the inside, or a command that it runs, as `gpuspan run`
// would: NVTX ranges and CUDA work become OpenTelemetry spans.
//
// It reads the same OTEL_* variables as gpuspan run. The traced program's span is a child of the
// span in the context, or else of that in TRACEPARENT. The package needs Linux and cgo, but no CUDA.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/nvtxclient"
	"github.com/gpuspan/gpuspan/internal/session"
)

// ErrLost is wrapped by the error of [Agent.Shutdown] or [Run] if some events were neither exported nor sampled out.
var ErrLost = errors.New("gpuspan lost events")

// An Agent traces the calling process.
type Agent struct {
	config  config
	session *session.Session // nil if gpuspan run or another tool is tracing the process
	once    sync.Once
	err     error
}

// Start traces the calling process until [Agent.Shutdown]. Only one Agent may run at a time, but a new
// one may start after it. Call Start before using CUDA, or any C library that uses NVTX. Otherwise
// the ranges of a library that has already called NVTX, and the names of existing streams, are not captured.
//
// Under gpuspan run, that command traces the process with its own settings, and Shutdown only
// flushes. Under another tool, such as Nsight, Start logs a message and traces nothing.
func Start(ctx context.Context, options ...Option) (*Agent, error) {
	a := &Agent{config: newConfig(os.Args, options)}
	switch err := cupti.CanTraceSelf(); {
	case errors.Is(err, cupti.ErrWrapped):
		return a, nil
	case errors.Is(err, cupti.ErrOtherTool):
		fmt.Fprintf(a.config.log, "gpuspan: not tracing: %v\n", err)
		return a, nil
	}
	s, err := a.config.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.TraceSelf(); err != nil {
		s.Abort()
		return nil, fmt.Errorf("gpuspan: %w", err)
	}
	s.Begin(os.Getpid())
	a.session = s
	return a, nil
}

// Shutdown stops tracing and sends the remaining spans. It gives up on the collector when ctx ends,
// or after five seconds without progress. If ctx has already ended, as it has when a signal is stopping
// the program, Shutdown allows five seconds. It does not wait for the GPU, so synchronise first.
// Later calls return the result of the first.
//
// CUPTI stays attached afterwards. Its kernel records are off, but it still adds a little time to each launch.
func (a *Agent) Shutdown(ctx context.Context) error {
	a.once.Do(func() {
		if a.session == nil {
			nvtxclient.Flush()
		} else {
			a.err = a.config.finish(ctx, a.session, job.Exit{Stopped: true})
		}
	})
	return a.err
}

// Run starts cmd, traces it and its descendants, and waits for it. It returns cmd's own error if
// there is one. ctx bounds only the sending of the last spans, as for [Agent.Shutdown]: use
// [exec.CommandContext] to stop cmd.
//
// The first call on a machine compiles a small C library with $CC or cc, into the user's cache.
func Run(ctx context.Context, cmd *exec.Cmd, options ...Option) error {
	if cmd == nil {
		return errors.New("gpuspan: there is no command to run")
	}
	argv := cmd.Args
	if len(argv) == 0 {
		argv = []string{cmd.Path}
	}
	c := newConfig(argv, options)
	s, err := c.open(ctx)
	if err != nil {
		return err
	}
	env, err := s.Environ(cmd.Environ())
	if err == nil {
		cmd.Env = env
		err = cmd.Start()
	}
	if err != nil {
		s.Abort()
		return err
	}
	s.Begin(cmd.Process.Pid)
	failure := cmd.Wait()
	var exit job.Exit
	if cmd.ProcessState != nil {
		exit = job.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus))
	}
	lost := c.finish(ctx, s, exit)
	if failure == nil {
		return lost
	}
	if lost != nil {
		fmt.Fprintln(c.log, lost)
	}
	return failure
}

func (c *config) open(ctx context.Context) (*session.Session, error) {
	s, err := session.New(ctx, c.Config, c.log, c.export...)
	if err != nil {
		return nil, fmt.Errorf("gpuspan: %w", err)
	}
	if c.Output == "" {
		s.WarnOfNoCollector()
	}
	return s, nil
}

// finish ends the session, writes the summary, and returns an error that wraps ErrLost if any event was lost.
func (c *config) finish(ctx context.Context, s *session.Session, exit job.Exit) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), session.DefaultExitTimeout)
		defer cancel()
	}
	summary := s.Finish(ctx, exit, func() {})
	fmt.Fprint(c.summary, summary)
	if summary.Spooled > 0 && c.summary == io.Discard {
		fmt.Fprintf(c.log, "gpuspan: some spans were not sent, and wait on disk; send them with: %s\n", summary.SendCommand)
	}
	losses := summary.Losses()
	if len(losses) > 0 {
		return fmt.Errorf("%w: %s", ErrLost, strings.Join(losses, "; "))
	}
	return nil
}
