package supervise

import (
	"encoding/binary"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

type receivedSignal struct {
	signal syscall.Signal
	sender int // 0 if unknown
}

// catchSignals returns a channel that receives every signal but SIGURG, which the Go runtime sends to itself.
func catchSignals() (<-chan receivedSignal, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, err
	}
	signals, faults := make(chan receivedSignal), make(chan os.Signal, 4)
	// SIGCHLD is here so that the runtime unblocks it, should it have been inherited blocked.
	signal.Notify(faults, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGCHLD)
	reportSignalsTo(fds[1])
	go func() {
		for s := range faults {
			signals <- receivedSignal{signal: s.(syscall.Signal)}
		}
	}()
	go func() {
		pipe := os.NewFile(uintptr(fds[0]), "signals")
		for message := ([2]int32{}); binary.Read(pipe, binary.NativeEndian, &message) == nil; {
			signals <- receivedSignal{syscall.Signal(message[0]), int(message[1])}
		}
	}()
	return signals, nil
}
