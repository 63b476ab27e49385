package supervise

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A witness is a process that distinguishes a signal sent to the supervisor alone from one sent to its whole
// process group, as Ctrl-C is. The first kind must be forwarded. The second must not, because the command
// has it already, and many programs take a repeated interrupt as an order to quit without saving. A signal
// does not say which kind it is, so the witness waits in the same group and is asked whether it got one too.
type witness struct {
	socket *os.File // nil if it could not start, so that everything is forwarded
	tag    byte     // numbers the questions, so that a late answer is not taken for the current one
}

func startWitness() *witness {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return &witness{}
	}
	spawnWitness(fds[1])
	_ = unix.Close(fds[1])
	_ = unix.SetNonblock(fds[0], true)
	return &witness{socket: os.NewFile(uintptr(fds[0]), "witness")}
}

// saw reports whether the witness received s too. It reports false if no answer comes within a second.
func (w *witness) saw(s syscall.Signal) bool {
	w.tag++
	message := []byte{w.tag, byte(s)}
	if w.socket.SetDeadline(time.Now().Add(time.Second)) != nil {
		return false
	}
	if _, err := w.socket.Write(message); err != nil {
		return false
	}
	for {
		if _, err := w.socket.Read(message); err != nil {
			return false
		}
		if message[0] == w.tag {
			return message[1] != 0
		}
	}
}

// stop makes the witness exit, as it also does when the supervisor dies.
func (w *witness) stop() { _ = w.socket.Close() }
