// Package port reserves TCP ports on loopback, for tests and benchmarks.
package port

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Reserve returns an address that refuses connections, and that Linux gives to nobody by chance
// until the socket is closed. A server that asks for it with SO_REUSEADDR, as Go's do, can listen there.
func Reserve() (address string, socket *os.File, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", nil, fmt.Errorf("reserving a port: %w", err)
	}
	socket = os.NewFile(uintptr(fd), "reserved port")
	var bound unix.Sockaddr
	if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err == nil {
		err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	}
	if err == nil {
		bound, err = unix.Getsockname(fd)
	}
	if err != nil {
		_ = socket.Close()
		return "", nil, fmt.Errorf("reserving a port: %w", err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port), socket, nil
}
