package testkit

import (
	"context"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
)

// A Door is a TCP proxy that a test can open and close. It is closed at first, and refuses connections while it is closed.
type Door struct {
	URL string

	t                testing.TB
	server           string
	listener         *net.TCPListener
	closeConnections context.CancelFunc
}

// NewDoor returns a Door to the server at an http:// URL on loopback.
func NewDoor(t testing.TB, server string) *Door {
	d := &Door{URL: "http://" + FreeAddresses(t, 1)[0], t: t, server: strings.TrimPrefix(server, "http://")}
	t.Cleanup(d.Close)
	return d
}

// Open opens d at its URL.
func (d *Door) Open() {
	listener, err := net.Listen("tcp", strings.TrimPrefix(d.URL, "http://"))
	if err != nil {
		d.t.Fatal(err)
	}
	ctx, closeConnections := context.WithCancel(d.t.Context())
	d.listener, d.closeConnections = listener.(*net.TCPListener), closeConnections
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			out, err := net.Dial("tcp", d.server)
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _, _ = in.Close(), out.Close() })
			go func() { _, _ = io.Copy(in, out) }()
			go func() { _, _ = io.Copy(out, in) }()
		}
	}()
}

// Close closes d and its connections.
func (d *Door) Close() {
	if d.listener == nil {
		return
	}
	// A command that another test is starting has a copy of the socket, which closing ours would leave listening.
	if raw, err := d.listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	_ = d.listener.Close()
	d.closeConnections()
	d.listener = nil
}
