package session

import (
	"context"
	"sync"
	"time"
)

// whileProgressing returns a context that ends when progress has stood still for patience.
// It calls moved whenever it sees it change.
func whileProgressing(ctx context.Context, patience time.Duration, progress func() uint64, moved func()) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker, stalled := time.NewTicker(max(patience/50, time.Millisecond)), time.NewTimer(patience)
		defer ticker.Stop()
		defer stalled.Stop()
		for last := progress(); ; {
			select {
			case <-ctx.Done():
				return
			case <-stalled.C:
				cancel()
			case <-ticker.C:
				if now := progress(); now != last {
					last = now
					stalled.Reset(patience)
					moved()
				}
			}
		}
	})
	return ctx, func() { cancel(); watcher.Wait() }
}
