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

// accept takes in the processes that have announced themselves.
func (l *Listener) accept(handle func(Event)) {
	l.connections = slices.DeleteFunc(l.connections, func(fd int) bool { return l.greet(fd, handle) })
	for {
		fd, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			return
		}
		if !l.greet(fd, handle) {
			l.connections = append(l.connections, fd)
		}
	}
}

// greet reports whether it has finished with the connection, and if so has closed it.
func (l *Listener) greet(fd int, handle func(Event)) bool {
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
		p.gone = p.gone || p.pid == pid // it has called exec
	}
	l.count++
	p := &process{Reader: shm.NewReader(l.count, s, core.ReadClocks), segment: s, pid: pid, pidfd: -1}
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		p.pidfd = pidfd
	}
	l.processes = append(l.processes, p)
	p.Begin(pid, hello.Program(), hello.Environ(), hello.Paused != 0, handle)
	if p.Paused() != l.paused {
		p.SetPaused(l.paused)
	}
	return nil
}
