// Package control is `gpuspan ctl`: a socket on which a live job says what it is doing, and is
// paused and resumed. Each end talks only to its own user.
package control

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// namePrefix begins the name of a job's socket, which is abstract and so leaves no file behind. The name
// goes on with the user's id, the job's pid namespace, its pid there, and a nonce.
const namePrefix = "@gpuspan-control-"

// patience bounds one exchange, of a Command and then a Status, both in JSON.
const patience = 10 * time.Second

// A Command is what a job is asked.
type Command string

// The commands. Each is answered with a [Status].
const (
	Report Command = "status"
	Pause  Command = "pause"
	Resume Command = "resume"
	Dump   Command = "dump"
)

func pidNamespace() uint64 {
	var st unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &st)
	return st.Ino
}

var errOtherUser = errors.New("it belongs to another user")

func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if failure := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); failure != nil {
		return failure
	}
	if err == nil && int(peer.Uid) != os.Geteuid() {
		err = errOtherUser
	}
	return err
}
