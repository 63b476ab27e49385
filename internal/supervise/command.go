package supervise

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/job"
)

// catchSignals takes every signal but SIGURG, which the Go runtime sends to itself.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 256)
	for s := syscall.Signal(1); s <= 64; s++ {
		if s != syscall.SIGURG {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// A command is the traced program. It shares the supervisor's process group, so the terminal
// and the shell's job control treat it as they would without one.
type command struct {
	pid     int
	witness *witness

	stopped  bool           // as far as wait has told
	stopWith syscall.Signal // the job was asked to stop, and the supervisor is yet to
}

// wait passes on signals until the command ends.
func (c *command) wait(signals <-chan os.Signal) job.Exit {
	for {
		if exit := c.reap(); exit.Known {
			return exit
		}
		// The shell watches the supervisor, which must stop only if the command does.
		if c.stopped && c.stopWith != 0 {
			raiseDefault(c.stopWith)
			c.stopWith = 0
		}
		c.relay((<-signals).(syscall.Signal))
	}
}

func (c *command) relay(s syscall.Signal) {
	switch s {
	case syscall.SIGCHLD, syscall.SIGPIPE: // the supervisor's own
		return
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		c.stopWith = s
	case syscall.SIGCONT:
		c.stopWith = 0
	}
	group, _ := unix.Getpgid(c.pid)
	if !c.witness.saw(s) || group != unix.Getpgrp() {
		_ = unix.Kill(c.pid, s)
	}
}

// reap collects every child, since a container's first process inherits orphans.
func (c *command) reap() job.Exit {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		switch {
		case errors.Is(err, unix.EINTR), pid > 0 && pid != c.pid:
		case pid <= 0:
			return job.Exit{}
		case status.Exited(), status.Signaled():
			return job.ExitOf(syscall.WaitStatus(status))
		default:
			c.stopped = status.Stopped()
		}
	}
}

// releaseStdio lets the command's pipes end when the command closes them.
func releaseStdio() {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = errors.Join(unix.Dup3(null, unix.Stdin, 0), unix.Dup3(null, unix.Stdout, 0), unix.Close(null))
	}
}
