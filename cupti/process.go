package cupti

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

// A process is one traced program. After an exec, the same pid is a new process.
type process struct {
	*shm.Reader
	segment *shm.Segment // nil for the Listener's own process, whose segment is never unmapped
	pid     int
	pidfd   int  // -1 if the kernel does not support pidfds
	gone    bool // it has exited or called exec, so its memory is final
}

func (p *process) exited() bool {
	if p.pidfd < 0 {
		return errors.Is(unix.Kill(p.pid, 0), unix.ESRCH)
	}
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// end delivers the process's last event, and releases its shared memory and its pidfd.
func (p *process) end() {
	p.End()
	if p.segment != nil {
		p.segment.Close()
	}
	if p.pidfd >= 0 {
		_ = unix.Close(p.pidfd)
	}
}
