package supervise

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// releaseDescriptors closes the supervisor's copies of the command's descriptors, except stderr. A pipe or
// a lock then ends when the command closes it.
func releaseDescriptors() {
	if null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
		_ = errors.Join(unix.Dup3(null, unix.Stdin, 0), unix.Dup3(null, unix.Stdout, 0), unix.Close(null))
	}
	closeInherited()
}

// closeInherited closes the inherited descriptors above stderr. It recognises them by their lack of
// FD_CLOEXEC, which every descriptor that this process opens has.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
