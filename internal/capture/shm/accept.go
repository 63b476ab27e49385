package shm

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file receives a process's hello message, and maps the memory that it offers.

// Program returns the path of the executable that sent the hello.
func (h *RawHello) Program() string { return validText(unix.ByteSliceToString(h.Executable[:])) }

// Environ returns the launchers' variables from the process's environment, each as NAME=value.
func (h *RawHello) Environ() []string {
	return strings.FieldsFunc(validText(string(h.Variables[:])), func(r rune) bool { return r == 0 })
}

// Accept reads the one message that a traced process sends on a connection, and maps the memory that
// it offers. The error is EAGAIN if the message is yet to come, and io.EOF if the process hung up.
func Accept(connection, pid, chunks int) (*RawHello, *Segment, error) {
	hello, memory, err := receiveHello(connection)
	defer func() {
		for _, fd := range memory {
			_ = unix.Close(fd)
		}
	}()
	var s *Segment
	switch {
	case err != nil:
	case unix.Errno(hello.Error) == unix.EFBIG:
		err = errors.New("its file size limit is below the size of the shared memory; raise it with ulimit -f")
	case unix.Errno(hello.Error) == unix.ENOMEM:
		err = errors.New("it has no room for the shared memory; raise ulimit -v, or lower --buffer-mib")
	case hello.Error != 0:
		err = fmt.Errorf("it could not create shared memory: %v", unix.Errno(hello.Error)) //nolint:errorlint // the caller would take a wrapped EAGAIN to mean "try again"
	case len(memory) == 1:
		s, err = mapSegment(memory[0], chunks)
	case hello.ID >= 0:
		s, err = attachSegment(int(hello.ID), pid, chunks)
	default:
		err = errors.New("its memory did not arrive; raise gpuspan's limit of open files with ulimit -n")
	}
	return &hello, s, err
}

// receiveHello reads a hello and the descriptors sent with it. The caller closes those, even after an error.
func receiveHello(fd int) (hello RawHello, fds []int, err error) {
	body := unsafe.Slice((*byte)(unsafe.Pointer(&hello)), unsafe.Sizeof(hello))
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := unix.Recvmsg(fd, body, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return hello, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	if len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	switch {
	case n == 0:
		err = io.EOF
	case n != len(body) || hello.Magic != Magic:
		err = errors.New("it loaded the capture library of another gpuspan")
	}
	return hello, fds, err
}

// mapSegment maps the memfd that a process sent.
func mapSegment(fd, chunks int) (*Segment, error) {
	size := ChunksOffset + chunks*ChunkSize
	var st unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err := errors.Join(err, unix.Fstat(fd, &st)); err != nil {
		return nil, fmt.Errorf("inspecting its memory: %w", err)
	}
	// Memory that could shrink would let the process crash the agent.
	if seals&unix.F_SEAL_SHRINK == 0 || st.Size != int64(size) {
		return nil, errors.New("its memory is not of the agreed size")
	}
	memory, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping its memory: %w", err)
	}
	return NewSegment(memory), nil
}

// attachSegment attaches the System V memory of a process whose file size limit allows no memfd.
// Such memory cannot shrink, and is freed when its last user detaches.
func attachSegment(id, pid, chunks int) (*Segment, error) {
	memory, err := unix.SysvShmAttach(id, 0, 0)
	if err == nil {
		// In another IPC namespace, the same id may name other memory.
		var about unix.SysvShmDesc
		_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &about)
		if err == nil && int(about.Cpid) == pid && len(memory) == ChunksOffset+chunks*ChunkSize {
			return NewSegment(memory), nil
		}
		_ = unix.SysvShmDetach(memory)
	}
	return nil, errors.New("under its file size limit, its memory is out of reach or has ended with it; raise the limit with ulimit -f")
}
