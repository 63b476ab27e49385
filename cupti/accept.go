package cupti

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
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
	hello, memory, err := receiveHello(fd)
	defer func() {
		for _, fd := range memory {
			_ = unix.Close(fd)
		}
	}()
	switch {
	case err != nil:
		return err
	case unix.Errno(hello.error) == unix.EFBIG:
		return errors.New("its file size limit is below the size of the shared memory; raise it with ulimit -f")
	case unix.Errno(hello.error) == unix.ENOMEM:
		return errors.New("it has no room for the shared memory; raise ulimit -v, or lower --buffer-mib")
	case hello.error != 0:
		return fmt.Errorf("it could not create shared memory: %v", unix.Errno(hello.error)) //nolint:errorlint // its EAGAIN is not ours
	case len(memory) != 1 && hello.shm_id < 0:
		return errors.New("its memory did not arrive; raise gpuspan's limit of open files with ulimit -n")
	}
	var s *segment
	if len(memory) == 1 {
		s, err = mapSegment(memory[0], l.config.chunks())
	} else {
		s, err = attachSegment(int(hello.shm_id), int(peer.Pid), l.config.chunks())
	}
	if err != nil {
		return err
	}

	pid := int(peer.Pid)
	for _, p := range l.processes {
		p.gone = p.gone || p.pid == pid // it has called exec
	}
	l.count++
	p := newProcess(l.count, pid, s, clockPair{uint64(s.header.stamp), int64(s.header.monotonic)})
	if pidfd, err := unix.PidfdOpen(pid, 0); err == nil {
		p.pidfd = pidfd
	}
	l.processes = append(l.processes, p)
	executable := unix.ByteSliceToString(unsafe.Slice((*byte)(unsafe.Pointer(&hello.executable)), len(hello.executable)))
	p.begin(executable, variables(&hello), handle)
	if hello.paused != 0 {
		p.switched(Header{Process: p.process, Time: p.started}, true)
	}
	if p.paused != l.paused {
		p.setPaused(l.paused)
	}
	return nil
}

func variables(hello *helloMessage) []string {
	text := string(unsafe.Slice((*byte)(unsafe.Pointer(&hello.variables)), len(hello.variables)))
	return strings.FieldsFunc(validText(text), func(r rune) bool { return r == 0 })
}

// attachSegment takes the System V memory of a process whose file size limit allows no memfd.
// Such memory cannot shrink, and ends with its last user.
func attachSegment(id, pid, chunks int) (*segment, error) {
	memory, err := unix.SysvShmAttach(id, 0, 0)
	if err == nil {
		// In another IPC namespace, the id is that of something else.
		var about unix.SysvShmDesc
		_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &about)
		if err == nil && int(about.Cpid) == pid && len(memory) == chunksOffset+chunks*chunkSize {
			return newSegment(memory), nil
		}
		_ = unix.SysvShmDetach(memory)
	}
	return nil, errors.New("under its file size limit, its memory is out of reach or has ended with it; raise the limit with ulimit -f")
}

func receiveHello(fd int) (hello helloMessage, fds []int, err error) {
	body := unsafe.Slice((*byte)(unsafe.Pointer(&hello)), unsafe.Sizeof(hello))
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(fd, body, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return hello, nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	switch {
	case n == 0:
		err = io.EOF
	case n != len(body) || hello.magic != magic:
		err = errors.New("it loaded the capture library of another gpuspan")
	}
	return hello, fds, err
}
