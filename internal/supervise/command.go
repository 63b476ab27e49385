package supervise

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/job"
)

// A command is the traced program. It shares the supervisor's process group, so the terminal
// and the shell's job control treat it as they would without one.
type command struct {
	pid     int
	witness *witness

	stopped  bool           // the command is stopped, according to the latest wait status
	stopWith syscall.Signal // the stop signal that the supervisor must raise once the command has stopped, or 0
}

// wait passes on signals until the command ends.
func (c *command) wait(signals <-chan receivedSignal) job.Exit {
	for {
		exit := c.reap()
		if exit.Known {
			return exit
		}
		// The shell watches the supervisor, which must stop only if the command does.
		if c.stopped && c.stopWith != 0 {
			raiseDefault(c.stopWith)
			c.stopWith, c.stopped = 0, false
		}
		c.forward(<-signals)
	}
}

// forward passes a signal on to the command, unless the command has received it already.
func (c *command) forward(got receivedSignal) {
	s := got.signal
	if got.sender == os.Getpid() { // for example SIGXFSZ, when a warning does not fit in stderr's file
		return
	}
	switch s {
	case syscall.SIGCHLD, syscall.SIGPIPE: // these concern only the supervisor
		return
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		c.stopWith = s
	case syscall.SIGCONT:
		c.stopWith, c.stopped = 0, false
	}
	group, _ := unix.Getpgid(c.pid)
	switch toGroup := c.witness.saw(s); {
	case !toGroup && got.sender == c.pid: // the command signalled its parent, which without gpuspan would be our parent
		parent := os.Getppid()
		if parent > 1 {
			_ = unix.Kill(parent, s)
		}
	case !toGroup || group != unix.Getpgrp():
		_ = unix.Kill(c.pid, s)
	}
}

// reap returns the command's exit, or the zero Exit if it is still running. It collects every child, since
// a container's first process inherits orphans.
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
			// If the command stopped itself, the supervisor must stop too, so that the shell gets the terminal back.
			c.stopped = status.Stopped()
			if c.stopped && c.stopWith == 0 && inForeground() {
				c.stopWith = status.StopSignal()
			}
		}
	}
}

func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, _ := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return int(group) == unix.Getpgrp()
}
