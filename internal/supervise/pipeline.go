package supervise

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/session"
)

// startTimeout allows for compiling the capture library on a slow machine.
const startTimeout = time.Minute

var errConfig = errors.New("bad configuration")

type configError string

func (e configError) Error() string      { return string(e) }
func (configError) Is(target error) bool { return target == errConfig }

// A pipeline is the supervisor's end of the pipeline process.
type pipeline struct {
	process  *os.Process
	out      *gob.Encoder
	in       *gob.Decoder
	progress chan struct{} // signals that a reply has come, and is closed after the last
	killed   atomic.Bool
}

func startPipeline(c session.Config) (p *pipeline, env []string, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	_ = unix.SetNonblock(fds[0], true)
	ours, theirs := os.NewFile(uintptr(fds[0]), "pipeline"), os.NewFile(uintptr(fds[1]), "supervisor")
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"gpuspan", PipelineCommand},
		Stdin: theirs, Stderr: os.Stderr,
		// In a session of its own, it outlives a signal to the job's whole group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = startWithTimerSlack(cmd)
	_ = theirs.Close()
	if err != nil {
		return nil, nil, fmt.Errorf("starting the pipeline: %w", err)
	}

	p = &pipeline{process: cmd.Process, out: gob.NewEncoder(ours), in: gob.NewDecoder(ours), progress: make(chan struct{}, 1)}
	r, err := p.configure(c)
	switch {
	case err != nil:
		err = fmt.Errorf("the pipeline did not start: %w", err)
	case r.BadConfig:
		err = configError(r.Error)
	case r.Error != "":
		err = errors.New(r.Error)
	default:
		go p.listen()
		return p, r.Env, nil
	}
	p.reap()
	return nil, nil, err
}

// configure sends the configuration, and returns the pipeline's first reply.
func (p *pipeline) configure(c session.Config) (reply, error) {
	var r reply
	answered := make(chan error, 1)
	go func() {
		err := p.out.Encode(c)
		if err == nil {
			err = p.in.Decode(&r)
		}
		answered <- err
	}()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for range startTimeout / time.Second {
		select {
		case err := <-answered:
			return r, err
		case <-ticker.C:
		}
	}
	return reply{}, fmt.Errorf("it did not answer in %v", startTimeout)
}

// cancel ends a pipeline whose command has not started.
func (p *pipeline) cancel(timeout time.Duration) {
	p.finish(request{Abort: true}, timeout, nil)
	p.reap()
}

// reap kills the pipeline and waits for it. Otherwise it would become a child of the command if this process
// were replaced by the command. reap gives up on a process that cannot die, as on a hung file system.
func (p *pipeline) reap() {
	_ = p.process.Kill()
	for range 1000 {
		pid, _ := unix.Wait4(p.process.Pid, nil, unix.WNOHANG, nil)
		if pid != 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// startWithTimerSlack starts cmd with timers that may be a millisecond late. Whenever the pipeline wakes, Go's
// monitor thread sleeps dozens of times for 20 µs, which would take a tenth of the pipeline's CPU time. A process
// inherits its timer slack from the thread that starts it, so the calling goroutine must be locked to its thread.
func startWithTimerSlack(cmd *exec.Cmd) error {
	if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil && slack > 0 {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) }()
	}
	return cmd.Start()
}

// listen reads the pipeline's replies until the last, and warns if the pipeline dies before that.
func (p *pipeline) listen() {
	defer close(p.progress)
	for r := (reply{}); !r.Done; {
		if p.in.Decode(&r) != nil {
			if !p.killed.Load() {
				warn("the pipeline process died; the command is unharmed, but what was not yet sent is lost and the rest is not traced")
			}
			return
		}
		select {
		case p.progress <- struct{}{}:
		default:
		}
	}
}

// begin tells the pipeline the command's pid. A failure to send means that the pipeline has died, which listen reports.
func (p *pipeline) begin(pid int) { _ = p.out.Encode(request{PID: pid}) }

// finish sends the last request, and waits for the pipeline as long as it makes progress. At the user's
// first interrupt, the pipeline is told to stop waiting for the collector. At the second, it is killed.
func (p *pipeline) finish(last request, timeout time.Duration, signals <-chan receivedSignal) {
	_ = p.out.Encode(last)
	// The signal that ended the command may be reported a moment after its death.
	interruptibleFrom := time.Now().Add(250 * time.Millisecond)
	w := stallDetector{tick: session.TickFor(timeout), cpu: cpuTime(p.process.Pid)}
	ticker := time.NewTicker(w.tick)
	defer ticker.Stop()
	for w.idle <= timeout {
		select {
		case _, more := <-p.progress:
			if !more {
				return
			}
			w.progressed()
		case <-ticker.C:
			w.ticked(cpuTime(p.process.Pid))
		case got := <-signals:
			s := got.signal
			if (s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGQUIT) && time.Now().After(interruptibleFrom) {
				if last.Abort {
					p.kill("interrupted")
					return
				}
				last, timeout, w.idle = request{Abort: true}, min(timeout, time.Second), 0
				_ = p.out.Encode(last)
			}
		}
	}
	p.kill(fmt.Sprintf("the pipeline made no progress for %v (--exit-timeout)", timeout))
}

func (p *pipeline) kill(why string) {
	p.killed.Store(true)
	_ = p.process.Kill()
	warn("%s; what was not yet sent is lost", why)
}
