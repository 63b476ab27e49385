package otlp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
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
