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
	// The interval between two reads of shared memory follows the rate at which records arrive.
	shortestInterval = time.Millisecond
	longestInterval  = 50 * time.Millisecond
	fastInterval     = 4 * time.Millisecond // the longest interval just after SetGPU has turned capture on
	idleInterval     = 250 * time.Millisecond

	// A read counts as idle if it finds at most idleRecords for each process, since the capture library's
	// flusher thread writes that many even when the program does nothing.
	idleRecords = 4
	// A read counts as busy if it finds a record for every busyBytesPerRecord of the buffer's size.
	busyBytesPerRecord = 4096

	// linger is how long Run waits for processes that outlive its context.
	linger = time.Second
)

// A Listener receives the events of the processes that run in its environment.
// It is not safe for concurrent use.
type Listener struct {
	config        config
	name          string // of the abstract socket
	library       string // the path of the capture library, once Environ has installed it
	socket        int
	wake          *os.File    // an eventfd that interrupts Run's wait
	tasks         chan func() // the functions passed to Do
	closed        chan struct{}
	pollFastUntil time.Time // until this time, reads are at most fastInterval apart
	paused        bool
	pauseSocket   int      // exists only during a pause, so that new processes start paused; otherwise -1
	warnings      []string // wait here until Run delivers them as Notice events

	connections []int // have been accepted, but have not sent their hello
	processes   []*process
	self        *process
	lastNumber  uint32 // the number given to the newest process
	wallClock   wallClock
}

// Listen returns a Listener that only this user's processes can report to. Processes may start
// as soon as it returns: their events wait for [Listener.Run]. If a system call fails, the error
// is an [*os.SyscallError]. Any other error means that an option is invalid.
func Listen(options ...Option) (*Listener, error) {
	c, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	l := &Listener{config: c, name: "gpuspan-" + rand.Text(), tasks: make(chan func(), 1), closed: make(chan struct{}), pauseSocket: -1}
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

// Close releases l. It may be called more than once, but not while [Listener.Run] is running.
func (l *Listener) Close() {
	if l.socket < 0 {
		return
	}
	l.endSelf()
	close(l.closed)
	for _, fd := range append(l.connections, l.socket, l.pauseSocket) {
		_ = unix.Close(fd)
	}
	_ = l.wake.Close()
	l.socket, l.pauseSocket, l.connections = -1, -1, nil
}

// Run calls handle with every event until ctx is done. It then gives processes that are still
// running a second to finish, delivers what they have written, and closes l.
//
// A slow handle never slows a traced process. If the process's buffer fills up meanwhile, the
// events that do not fit are dropped and reported in a [Loss].
func (l *Listener) Run(ctx context.Context, handle func(Event)) {
	defer l.Close()
	defer context.AfterFunc(ctx, l.interrupt)()

	l.wallClock.check(handle)
	l.beginSelf(handle)
	for interval := shortestInterval; ctx.Err() == nil; {
		// A task that arrives during the read waits for the next one, since Do promises to deliver earlier events first.
		due := len(l.tasks)
		switch records := l.read(handle); {
		case records >= l.config.bufferSize/busyBytesPerRecord:
			interval = max(min(interval, longestInterval)/4, shortestInterval)
		case records > idleRecords*len(l.processes):
			interval = min(interval*2, longestInterval)
		default:
			interval = min(interval+interval/4+shortestInterval, idleInterval)
		}
		if time.Now().Before(l.pollFastUntil) {
			interval = min(interval, fastInterval)
		}
		for range due {
			(<-l.tasks)()
		}
		l.wait(interval, int(l.wake.Fd()))
	}
	l.endSelf()
	deadline := time.Now().Add(linger)
	for l.read(handle); len(l.processes) > 0 && time.Now().Before(deadline); l.read(handle) {
		l.wait(10*shortestInterval, -1)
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

// wait sleeps for the interval. It returns early if a process connects or exits, or if wake is readable.
func (l *Listener) wait(interval time.Duration, wake int) {
	watched := append([]int{l.socket, wake}, l.connections...)
	for _, p := range l.processes {
		watched = append(watched, p.pidfd)
	}
	fds := make([]unix.PollFd, len(watched))
	for i, fd := range watched {
		fds[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	_, _ = unix.Poll(fds, int(interval.Milliseconds()))
	if fds[1].Revents != 0 {
		_, _ = unix.Read(wake, make([]byte, 8))
	}
}

// read admits new processes, delivers what every process has written, and releases the processes that have ended.
func (l *Listener) read(handle func(Event)) (records int) {
	l.wallClock.check(handle)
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

// backlogged reports whether some process would soon lose events if reading were held up.
func (l *Listener) backlogged() bool {
	return l.self != nil && l.self.Backlogged() || slices.ContainsFunc(l.processes, func(p *process) bool { return !p.gone && p.Backlogged() })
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
