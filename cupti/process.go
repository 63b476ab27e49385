package cupti

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

// A process is one traced program image.
type process struct {
	*shm.Reader
	segment *shm.Segment // nil for the Listener's own process, whose memory stays
	pid     int
	pidfd   int  // -1 where the kernel has none
	gone    bool // it has exited or called exec, so its memory is final
}

func (p *process) exited() bool {
	if p.pidfd < 0 {
		return errors.Is(unix.Kill(p.pid, 0), unix.ESRCH)
	}
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// end delivers the process's last event, and releases what the Listener holds of it.
func (p *process) end() {
	p.End()
	if p.segment != nil {
		p.segment.Close()
	}
	if p.pidfd >= 0 {
		_ = unix.Close(p.pidfd)
	}
}
