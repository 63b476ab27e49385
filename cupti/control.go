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

// Do has [Listener.Run] deliver the events so far and then call f, and waits for that. Unlike
// l's other methods, it may be called from any goroutine but Run's.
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

// SetPaused stops or resumes capture in every process, and in those to come. Call it before
// [Listener.Run], or through [Listener.Do]. Each process reports a [Switch] for its ranges at
// once, and one for its GPU work a moment later.
//
// While paused, ranges that are open still get their ends, and work that was launched its times.
func (l *Listener) SetPaused(paused bool) {
	l.paused = paused
	if !paused && l.sign >= 0 {
		_ = unix.Close(l.sign)
		l.sign = -1
	} else if paused && l.sign < 0 {
		// Without it, a new process is paused a moment after it starts.
		l.sign, _ = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		_ = unix.Bind(l.sign, &unix.SockaddrUnix{Name: "@" + l.name + shm.PausedSuffix})
		_ = unix.Shutdown(l.sign, unix.SHUT_RD)
	}
	for _, p := range append(l.processes, l.self) {
		if p != nil {
			p.SetPaused(paused)
		}
	}
}

// SetGPU turns the capture of one process's calls and GPU work off or on, and leaves its ranges
// alone. The process reports a [Switch] a moment later. Call it from Run's handler, or through [Listener.Do].
func (l *Listener) SetGPU(process uint32, on bool) {
	for _, p := range append(l.processes, l.self) {
		if p != nil && p.Number() == process && !p.gone {
			p.SetGPU(on)
			if on { // the caller will soon want it off again
				l.attentive = time.Now().Add(time.Second)
			}
		}
	}
}
