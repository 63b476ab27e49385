package supervise

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/job"
)

// A command is the traced program. It shares the supervisor's process group, so the terminal
// and the shell's job control treat it as they would without one.
type command struct {
	pid     int
	witness *witness

	stopped  bool           // as far as wait has told
	stopWith syscall.Signal // the job was asked to stop, and the supervisor is yet to
}

// wait passes on signals until the command ends.
func (c *command) wait(signals <-chan caught) job.Exit {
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
		c.relay(<-signals)
	}
}

func (c *command) relay(got caught) {
	s := got.signal
	if got.sender == os.Getpid() { // as SIGXFSZ is, when a warning does not fit in stderr's file
		return
	}
	switch s {
	case syscall.SIGCHLD, syscall.SIGPIPE: // the supervisor's own
		return
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		c.stopWith = s
	case syscall.SIGCONT:
		c.stopWith, c.stopped = 0, false
	}
	group, _ := unix.Getpgid(c.pid)
	switch toGroup := c.witness.saw(s); {
	case !toGroup && got.sender == c.pid: // meant for its parent, who would have been ours
		parent := os.Getppid()
		if parent > 1 {
			_ = unix.Kill(parent, s)
		}
	case !toGroup || group != unix.Getpgrp():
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
			// If it stopped of its own accord, the shell must get the terminal back.
			c.stopped = status.Stopped()
			if c.stopped && c.stopWith == 0 && inForeground() {
				c.stopWith = status.StopSignal()
			}
		}
	}
}

// releaseDescriptors lets the command's pipes and locks end when the command closes them.
func releaseDescriptors() {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = errors.Join(unix.Dup3(null, unix.Stdin, 0), unix.Dup3(null, unix.Stdout, 0), unix.Close(null))
	}
	closeInherited()
}

// closeInherited goes by the flag that all of this process's own descriptors have.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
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
