package cupti

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

// ErrClosed means that a [Listener] has been closed.
var ErrClosed = errors.New("tracing has ended")

// Do asks [Listener.Run] to deliver the events so far and then to call f, and waits until f has
// returned. It returns [ErrClosed] if l is closed first, and ctx's error if ctx ends before the request is queued.
// Unlike l's other methods, Do may be called from any goroutine except the one that is in Run.
func (l *Listener) Do(ctx context.Context, f func()) error {
	done := make(chan struct{})
	select {
	case l.tasks <- func() { f(); close(done) }:
	case <-l.closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	l.interrupt()
	select {
	case <-done:
		return nil
	case <-l.closed:
		return ErrClosed
	}
}

// SetPaused stops or resumes capture in every process, including those that start later. Call it
// before [Listener.Run], or through [Listener.Do]. Each process reports a [Switch] for its ranges at
// once, and another for its GPU work a moment later.
//
// During a pause, the ends of open ranges and the times of work that was already launched are still delivered.
func (l *Listener) SetPaused(paused bool) {
	l.paused = paused
	if !paused && l.pauseSocket >= 0 {
		_ = unix.Close(l.pauseSocket)
		l.pauseSocket = -1
	} else if paused && l.pauseSocket < 0 {
		// A new process starts paused if this socket exists. If it cannot be made, the process is paused a moment after it starts.
		l.pauseSocket, _ = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		_ = unix.Bind(l.pauseSocket, &unix.SockaddrUnix{Name: "@" + l.name + shm.PausedSuffix})
		_ = unix.Shutdown(l.pauseSocket, unix.SHUT_RD)
	}
	for _, p := range append(l.processes, l.self) {
		if p != nil {
			p.SetPaused(paused)
		}
	}
}

// SetGPU turns the capture of one process's driver calls and GPU work off or on. The process's ranges
// are captured either way, and it reports a [Switch] a moment later. The process argument is a number from
// [event.Header]. Call SetGPU from Run's handler, or through [Listener.Do].
func (l *Listener) SetGPU(process uint32, on bool) {
	for _, p := range append(l.processes, l.self) {
		if p != nil && p.Number() == process && !p.gone {
			p.SetGPU(on)
			if on { // a caller with a budget needs the events promptly, to decide when to turn capture off again
				l.pollFastUntil = time.Now().Add(time.Second)
			}
		}
	}
}
