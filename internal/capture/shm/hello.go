package shm

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program returns the path of the executable that sent the hello.
func (h *RawHello) Program() string { return validText(unix.ByteSliceToString(h.Executable[:])) }

// Environ returns the launchers' variables that the hello has, each as NAME=value.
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
		err = fmt.Errorf("it could not create shared memory: %v", unix.Errno(hello.Error)) //nolint:errorlint // its EAGAIN is not ours
	case len(memory) == 1:
		s, err = mapSegment(memory[0], chunks)
	case hello.ID >= 0:
		s, err = attachSegment(int(hello.ID), pid, chunks)
	default:
		err = errors.New("its memory did not arrive; raise gpuspan's limit of open files with ulimit -n")
	}
	return &hello, s, err
}

func receiveHello(fd int) (hello RawHello, fds []int, err error) {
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
	case n != len(body) || hello.Magic != Magic:
		err = errors.New("it loaded the capture library of another gpuspan")
	}
	return hello, fds, err
}
