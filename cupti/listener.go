package cupti

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The time between reads follows the rate of records.
	shortestPause  = time.Millisecond
	longestPause   = 50 * time.Millisecond
	attentivePause = 4 * time.Millisecond
	idlePause      = 250 * time.Millisecond
	idleRead       = 4    // records of each process, which its flusher alone may write
	busyRead       = 4096 // bytes of a process's buffer for each record that one read finds

	// linger is how long Run waits for processes that outlive its context.
	linger = time.Second
)

// A Listener receives the events of the processes that run in its environment.
// It is not safe for concurrent use.
type Listener struct {
	config    config
	name      string
	library   string // that Environ named
	socket    int
	wake      *os.File // an eventfd
	tasks     chan func()
	closed    chan struct{}
	attentive time.Time // until when to read often
	paused    bool
	sign      int      // the socket that tells new processes of a pause, or -1
	warnings  []string // until Run can deliver them

	connections []int // accepted, but yet to say hello
	processes   []*process
	self        *process
	count       uint32
	calendar    calendar
}

// Listen returns a Listener that only this user's processes can report to. Processes may start
// as soon as it returns: their events wait for [Listener.Run]. The error is an [*os.SyscallError]
// if the system is at fault, and not an option.
func Listen(options ...Option) (*Listener, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	l := &Listener{config: c, name: "gpuspan-" + rand.Text(), tasks: make(chan func(), 1), closed: make(chan struct{}), sign: -1}
	l.socket, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("listening for traced processes", err)
	}
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		l.wake = os.NewFile(uintptr(wake), "eventfd")
		// An abstract name leaves no file behind.
		err = errors.Join(unix.Bind(l.socket, &unix.SockaddrUnix{Name: "@" + l.name}), unix.Listen(l.socket, unix.SOMAXCONN))
	}
	if err != nil {
		l.Close()
		return nil, os.NewSyscallError("listening for traced processes", err)
	}
	return l, nil
}

// Close releases l. It must not be called while [Listener.Run] is running, and may be repeated.
func (l *Listener) Close() {
	if l.socket < 0 {
		return
	}
	l.endSelf()
	close(l.closed)
	for _, fd := range append(l.connections, l.socket, l.sign) {
		_ = unix.Close(fd)
	}
	_ = l.wake.Close()
	l.socket, l.sign, l.connections = -1, -1, nil
}

// Run calls handle with every event until ctx is done. It then gives processes that are still
// running a second to finish, delivers what they have written, and closes l.
//
// A slow handle never slows a traced process, but may cost it a [Loss].
func (l *Listener) Run(ctx context.Context, handle func(Event)) {
	defer l.Close()
	defer context.AfterFunc(ctx, l.interrupt)()

	l.calendar.check(handle)
	l.beginSelf(handle)
	for pause := shortestPause; ctx.Err() == nil; {
		due := len(l.tasks) // one that comes during the read would act as of its start
		switch records := l.read(handle); {
		case records >= l.config.bufferSize/busyRead:
			pause = max(min(pause, longestPause)/4, shortestPause)
		case records > idleRead*len(l.processes):
			pause = min(pause*2, longestPause)
		default:
			pause = min(pause+pause/4+shortestPause, idlePause)
		}
		if time.Now().Before(l.attentive) {
			pause = min(pause, attentivePause)
		}
		for range due {
			(<-l.tasks)()
		}
		l.wait(pause, int(l.wake.Fd()))
	}
	l.endSelf()
	deadline := time.Now().Add(linger)
	for l.read(handle); len(l.processes) > 0 && time.Now().Before(deadline); l.read(handle) {
		l.wait(10*shortestPause, -1)
	}
	for _, p := range l.processes {
		l.warn("process %d is still running, and is no longer traced; to trace it to its end, have the command wait for it", p.pid)
		p.Detach()
		p.end()
	}
	l.processes = nil
	if _, err := os.Stat(l.library); l.library != "" && errors.Is(err, os.ErrNotExist) {
		l.warn("%s was deleted during the run, so processes that first used NVTX or CUDA after that were not traced", l.library)
	}
	l.deliverWarnings(handle)
}

func (l *Listener) interrupt() { _, _ = l.wake.Write([]byte{1, 0, 0, 0, 0, 0, 0, 0}) }

// wait returns early when a process comes or goes, or when wake is readable.
func (l *Listener) wait(pause time.Duration, wake int) {
	watched := append([]int{l.socket, wake}, l.connections...)
	for _, p := range l.processes {
		watched = append(watched, p.pidfd)
	}
	fds := make([]unix.PollFd, len(watched))
	for i, fd := range watched {
		fds[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	_, _ = unix.Poll(fds, int(pause.Milliseconds()))
	if fds[1].Revents != 0 {
		_, _ = unix.Read(wake, make([]byte, 8))
	}
}

func (l *Listener) read(handle func(Event)) (records int) {
	l.calendar.check(handle)
	l.accept(handle)
	l.deliverWarnings(handle)
	if l.self != nil {
		records = l.self.Read()
	}
	for _, p := range l.processes {
		p.gone = p.gone || p.exited()
		records += p.Read()
		if p.gone {
			p.end()
		}
	}
	l.processes = slices.DeleteFunc(l.processes, func(p *process) bool { return p.gone })
	return records
}

func (l *Listener) warn(format string, args ...any) {
	l.warnings = append(l.warnings, strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD"))
}

func (l *Listener) deliverWarnings(handle func(Event)) {
	for _, text := range l.warnings {
		handle(&Notice{Header: Header{Time: Now()}, Text: text, Warning: true})
	}
	l.warnings = nil
}
