package otlp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
)

// findLocalCollector fails with [ErrNoCollector] unless [dialLocal] can reach the address.
func findLocalCollector(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	conn, err := dialLocal(ctx, "tcp", address)
	switch {
	case err == nil:
		_ = conn.Close()
		return nil
	case errors.As(err, new(Untrusted)):
		return fmt.Errorf("%w of yours at %s: %w", ErrNoCollector, address, err)
	}
	return fmt.Errorf("%w at %s", ErrNoCollector, address)
}

// dialLocal connects to the address's port on loopback, if the other end belongs to this user, to
// root or to a system account. Anyone on a shared machine can take the default port, also in the
// middle of a run, so every connection is checked before it carries anything.
func dialLocal(ctx context.Context, network, address string) (net.Conn, error) {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var failure error
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		conn, err := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(loopback, port))
		if err != nil {
			if failure == nil {
				failure = err
			}
			continue
		}
		if err = checkOwners(otherEndOwners(readSockets(), addressOf(conn.LocalAddr()), addressOf(conn.RemoteAddr()))); err == nil {
			return conn, nil
		}
		_ = conn.Close()
		failure = Untrusted{err}
	}
	return nil, failure
}

func addressOf(a net.Addr) netip.AddrPort {
	address := a.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// checkOwners returns an error unless every owner is this user, root or a system account.
func checkOwners(owners []int) error {
	const fix = "only --endpoint sends to it"
	if len(owners) == 0 {
		return errors.New("/proc/net/tcp does not show whose the listener is, so " + fix)
	}
	definitions, _ := os.ReadFile("/etc/login.defs")
	for _, uid := range owners {
		if uid != os.Geteuid() && uid >= firstOrdinaryUID(string(definitions)) {
			return fmt.Errorf("the listener belongs to another user (uid %d), so %s", uid, fix)
		}
	}
	return nil
}

// firstOrdinaryUID returns the lowest id that the text of login.defs does not keep for system accounts.
func firstOrdinaryUID(definitions string) int {
	const usual = 1000
	for line := range strings.Lines(definitions) {
		var uid int
		if _, err := fmt.Sscanf(strings.TrimSpace(line), "UID_MIN %d", &uid); err == nil {
			// A site may raise UID_MIN to reserve lower ids for the ordinary users in its directory service, so no higher value is trusted.
			return min(max(uid, 1), usual)
		}
	}
	return usual
}

// A socket is a row of /proc/net/tcp or tcp6.
type socket struct {
	local, remote netip.AddrPort
	listening     bool
	held          bool // a process holds the socket; until a connection is accepted, some kernels show it as root's
	uid           int
}

// otherEndOwners returns the users who hold the other end of a connection from near to far, or who
// could accept it.
func otherEndOwners(sockets []socket, near, far netip.AddrPort) []int {
	var accepted, listeners, dualStack []int
	for _, s := range sockets {
		ip := s.local.Addr()
		switch {
		case s.local.Port() != far.Port() || !s.held:
		case !s.listening:
			if s.local == far && s.remote == near {
				accepted = append(accepted, s.uid)
			}
		case ip == far.Addr() || ip.IsUnspecified() && ip.Is4() == far.Addr().Is4():
			listeners = append(listeners, s.uid)
		case ip == netip.IPv6Unspecified():
			dualStack = append(dualStack, s.uid)
		}
	}
	if len(listeners) == 0 { // a listener on [::] gets IPv4 connections only if no IPv4 listener does
		listeners = dualStack
	}
	return append(accepted, listeners...)
}

func readSockets() []socket {
	v4, _ := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	return append(parseSockets(string(v4)), parseSockets(string(v6))...)
}

// parseSockets skips any line that is not a socket's.
func parseSockets(table string) (sockets []socket) {
	const local, remote, state, uid, inode = 1, 2, 3, 7, 9
	const listening = "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= inode {
			continue
		}
		owner, err := strconv.ParseUint(fields[uid], 10, 32)
		s := socket{parseAddress(fields[local]), parseAddress(fields[remote]), fields[state] == listening, fields[inode] != "0", int(owner)}
		if err == nil && s.local.IsValid() {
			sockets = append(sockets, s)
		}
	}
	return sockets
}

// parseAddress reads ADDRESS:PORT in hex, where the address is made of 32-bit words in the host's
// byte order. It returns the zero value for anything else.
func parseAddress(text string) netip.AddrPort {
	const wordDigits = 8
	words, portText, _ := strings.Cut(text, ":")
	var bytes []byte
	for ; len(words) >= wordDigits; words = words[wordDigits:] {
		word, err := strconv.ParseUint(words[:wordDigits], 16, 32)
		if err != nil {
			return netip.AddrPort{}
		}
		bytes = binary.NativeEndian.AppendUint32(bytes, uint32(word))
	}
	ip, ok := netip.AddrFromSlice(bytes)
	port, err := strconv.ParseUint(portText, 16, 16)
	if !ok || err != nil || words != "" {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port))
}
