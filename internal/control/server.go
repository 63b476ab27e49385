package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Serve answers commands for the job with that pid, until stop is called.
func Serve(pid int, answer func(context.Context, Command) Status) (stop func(), err error) {
	name := fmt.Sprintf("%s%d-%d-%d-%s", namePrefix, os.Geteuid(), pidNamespace(), pid, rand.Text())
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of descriptors
				time.Sleep(100 * time.Millisecond)
			case checkPeer(conn) != nil:
				_ = conn.Close()
			default:
				serving.Go(func() { serve(ctx, conn, answer) })
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func serve(ctx context.Context, conn net.Conn, answer func(context.Context, Command) Status) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var command Command
	if json.NewDecoder(io.LimitReader(conn, 1<<10)).Decode(&command) == nil {
		_ = json.NewEncoder(conn).Encode(answer(ctx, command))
	}
}
