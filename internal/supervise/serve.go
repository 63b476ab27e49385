package supervise

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/gpuspan/gpuspan/internal/session"
)

// ServePipeline is the main function of the pipeline process. Its stdin is the socket to the supervisor.
func ServePipeline() error {
	// A scheduler may signal every process of a job. The pipeline must go on until the command has ended.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte("gpuspan-agent"), 0)
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdin)
	var c session.Config
	if err := in.Decode(&c); err != nil {
		return fmt.Errorf("%s is for gpuspan's own use: %w", PipelineCommand, err)
	}
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxCores(c.Protocol)))
	ctx := context.Background()
	s, err := session.New(ctx, c, os.Stderr)
	if err != nil {
		return out.Encode(reply{Error: err.Error(), BadConfig: !errors.As(err, new(*os.SyscallError))})
	}
	closeInherited()
	env, err := s.Environ(os.Environ())
	if err != nil {
		s.Abort()
		return out.Encode(reply{Error: err.Error()})
	}

	// From here on the pipeline does its work even if the supervisor is killed, so errors in replying are ignored.
	send := func(r reply) { _ = out.Encode(r) } // safe for concurrent use
	send(reply{Env: env})
	defer send(reply{Done: true})
	var r request
	if in.Decode(&r) != nil || r.Abort {
		s.Abort()
		return nil
	}
	s.Begin(r.PID)
	_ = in.Decode(&r)
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		var abort request
		if in.Decode(&abort) == nil {
			giveUp()
		}
	}()
	fmt.Fprint(os.Stderr, s.Finish(ctx, r.Exit, func() { send(reply{}) }))
	return nil
}
