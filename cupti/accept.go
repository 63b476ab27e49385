package cupti

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/capture/core"
	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

// accept starts to trace each process that has connected and sent its hello, the message that
// carries its shared memory. A connection whose hello has not arrived is tried again at the next call.
func (l *Listener) accept(handle func(Event)) {
	l.connections = slices.DeleteFunc(l.connections, func(fd int) bool { return l.readHello(fd, handle) })
	for {
		fd, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			return
		}
		if !l.readHello(fd, handle) {
			l.connections = append(l.connections, fd)
		}
	}
}

// readHello admits or refuses the process at the other end of fd, closes fd and returns true.
// If the hello has not arrived yet, it leaves fd open and returns false.
func (l *Listener) readHello(fd int, handle func(Event)) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err == nil {
		err = l.admit(fd, peer, handle)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		// A process that hangs up before its hello has recorded nothing.
		if err != nil && !errors.Is(err, io.EOF) {
			l.warn("process %d is not traced: %v", peer.Pid, err)
		}
	}
	_ = unix.Close(fd)
	return true
}

// admit maps the peer's shared memory and delivers its ProcessStart. It refuses a process of another user.
func (l *Listener) admit(fd int, peer *unix.Ucred, handle func(Event)) error {
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("it belongs to user %d; run gpuspan as that user", peer.Uid)
	}
	pid := int(peer.Pid)
	hello, s, err := shm.Accept(fd, pid, l.config.chunks())
	if err != nil {
		return err
	}
	for _, p := range l.processes {
		p.gone = p.gone || p.pid == pid // the same pid connects again only after an exec, which ends the old image
	}
	l.lastNumber++
	p := &process{Reader: shm.NewReader(l.lastNumber, s, core.ReadClocks), segment: s, pid: pid, pidfd: -1}
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		p.pidfd = pidfd
	}
	l.processes = append(l.processes, p)
	p.SetHurry(l.backlogged)
	p.Begin(pid, hello.Program(), hello.Environ(), hello.Paused != 0, handle)
	if p.Paused() != l.paused {
		p.SetPaused(l.paused)
	}
	return nil
}
