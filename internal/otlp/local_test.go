package otlp

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

const stranger, systemAccount = 43210, 1

// reservePort keeps a port on both loopback addresses, so that a test can reach no listener but its own.
func reservePort(t *testing.T) string {
	t.Helper()
	address := netip.MustParseAddrPort(testkit.FreeAddresses(t, 1)[0])
	if fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0); err == nil {
		t.Cleanup(func() { _ = syscall.Close(fd) })
		_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
		err = syscall.Bind(fd, &syscall.SockaddrInet6{Port: int(address.Port()), Addr: netip.IPv6Loopback().As16()})
		if errors.Is(err, syscall.EADDRINUSE) {
			return reservePort(t)
		}
	}
	return strconv.Itoa(int(address.Port()))
}

// listenAs opens a listener of the test's own, whose socket belongs to a user.
func listenAs(t *testing.T, uid int, network, address string) net.Listener {
	t.Helper()
	if uid != os.Geteuid() && os.Geteuid() != 0 {
		t.Skip("only root can make a socket of another user's")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Setfsuid(uid) // this id is per thread, and decides who owns new sockets
	listener, err := net.Listen(network, address)
	_ = syscall.Setfsuid(os.Geteuid())
	if err != nil {
		t.Skipf("cannot listen at %s: %v", address, err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestTheDefaultEndpointIsUsedOnlyIfItsOwnerIsTrusted(t *testing.T) {
	for _, at := range [][2]string{{"tcp4", "127.0.0.1:"}, {"tcp4", "0.0.0.0:"}, {"tcp6", "[::1]:"}, {"tcp6", "[::]:"}, {"tcp", "[::]:"}} {
		for _, uid := range []int{os.Geteuid(), systemAccount, stranger} {
			t.Run("", func(t *testing.T) {
				port := reservePort(t)
				listenAs(t, uid, at[0], at[1]+port)
				client, err := NewTraces(t.Context(), Config{defaultPort: port})
				if err == nil {
					client.Close()
				}
				refused := errors.Is(err, ErrNoCollector) && strings.Contains(err.Error(), "another user (uid 43210)")
				if refused != (uid == stranger) || !refused && err != nil {
					t.Errorf("user %d at %v: %v", uid, at, err)
				}
			})
		}
	}
}

func TestAStrangerOnOneLoopbackDoesNotHideMyListenerOnTheOther(t *testing.T) {
	port := reservePort(t)
	listenAs(t, stranger, "tcp4", "127.0.0.1:"+port)
	mine := listenAs(t, os.Geteuid(), "tcp6", "[::1]:"+port)
	conn, err := dialLocal(t.Context(), "tcp", "localhost:"+port)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if conn.RemoteAddr().String() != mine.Addr().String() {
		t.Errorf("it connected to %v", conn.RemoteAddr())
	}
}

func TestAPortThatChangesHandsGetsNothingMore(t *testing.T) {
	for _, protocol := range []string{"grpc", "http"} {
		port := reservePort(t)
		listener := listenAs(t, os.Geteuid(), "tcp4", "127.0.0.1:"+port)
		client := mustNew(t, Config{Protocol: protocol, defaultPort: port})
		_ = listener.Close()
		listener = listenAs(t, stranger, "tcp4", "127.0.0.1:"+port)
		var requests atomic.Int32
		if protocol == "grpc" {
			server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { requests.Add(1); return nil }))
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)
		} else {
			go func() {
				_ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
			}()
		}
		err := client.ExportSpans(t.Context(), someSpans(1))
		if !IsTransient(err) || !strings.Contains(err.Error(), "another user") || requests.Load() != 0 {
			t.Errorf("%s: %v, after %d requests", protocol, err, requests.Load())
		}
	}
}

func TestMyOwnCollectorAtTheDefaultEndpointGetsTheSpans(t *testing.T) {
	c := testkit.NewCollector(t)
	for protocol, url := range map[string]string{"grpc": c.GRPC, "http": c.HTTP} {
		port := url[strings.LastIndex(url, ":")+1:]
		if err := mustNew(t, Config{Protocol: protocol, defaultPort: port}).ExportSpans(t.Context(), someSpans(1)); err != nil {
			t.Errorf("%s: %v", protocol, err)
		}
	}
	if len(c.Spans()) != 2 {
		t.Errorf("the collector has %d spans", len(c.Spans()))
	}
}

func TestWhoHoldsTheOtherEnd(t *testing.T) {
	near, far := netip.MustParseAddrPort("127.0.0.1:50000"), netip.MustParseAddrPort("127.0.0.1:4317")
	listener := func(address string, uid int) socket {
		return socket{local: netip.MustParseAddrPort(address), listening: true, held: true, uid: uid}
	}
	for name, c := range map[string]struct {
		sockets []socket
		want    []int
	}{
		"not yet accepted":            {[]socket{listener("0.0.0.0:4317", 7), {local: far, remote: near}}, []int{7}},
		"accepted, and then closed":   {[]socket{{local: far, remote: near, held: true, uid: 7}}, []int{7}},
		"beside one for IPv6 alone":   {[]socket{listener("127.0.0.1:4317", 7), listener("[::]:4317", 8)}, []int{7}},
		"for both families":           {[]socket{listener("[::]:4317", 7), listener("[::1]:4317", 8)}, []int{7}},
		"other addresses, other port": {[]socket{listener("127.0.0.2:4317", 0), listener("127.0.0.1:4318", 0)}, nil},
	} {
		got := otherEndOwners(c.sockets, near, far)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if checkOwners(nil) == nil || checkOwners([]int{0, stranger}) == nil {
		t.Error("an unknown owner or a stranger is trusted")
	}
	for definitions, want := range map[string]int{"": 1000, "#UID_MIN 1\nSYS_UID_MIN 100\nUID_MIN\t\t500\n": 500, "UID_MIN 100000": 1000, "UID_MIN 0": 1} {
		if firstOrdinaryUID(definitions) != want {
			t.Errorf("%q gives %d", definitions, firstOrdinaryUID(definitions))
		}
	}
}

func FuzzSocketTable(f *testing.F) {
	f.Add("0: 0100007F:10DD 00000000:0000 0A 00000000:00000000 00:00000000 00000000 1000 0 1257 1\n")
	f.Add("0: 0000000000000000FFFF00000100007F:10DD 0:0 01 0:0 0:0 0 4294967295 0 0\n")
	f.Fuzz(func(t *testing.T, table string) {
		for _, s := range parseSockets(table) {
			if !s.local.IsValid() || s.local.Addr().Is4In6() || s.uid < 0 {
				t.Errorf("got %+v", s)
			}
		}
	})
}
