package otlp

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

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
