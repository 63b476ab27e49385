package session

import (
	"context"
	"sync"
	"time"
)

// Waits are measured here by counting ticks. A ticker drops the ticks that nobody takes, so the time
// for which a job is suspended does not count towards any timeout.

// TickFor returns the interval at which a timeout is counted.
func TickFor(timeout time.Duration) time.Duration {
	return min(max(timeout/50, 2*time.Millisecond), 100*time.Millisecond)
}

// everyTick calls f on another goroutine until stop is called.
func everyTick(tick time.Duration, f func()) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				f()
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}

// whileProgressing returns a context that ends when progress has stood still for patience. Until
// then it calls waiting at each tick.
func whileProgressing(ctx context.Context, patience time.Duration, progress func() uint64, waiting func()) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	tick, last := TickFor(patience), progress()
	var idle time.Duration
	stop := everyTick(tick, func() {
		idle += tick
		now := progress()
		if now != last {
			last, idle = now, 0
		}
		if idle >= patience {
			cancel()
		}
		if ctx.Err() == nil {
			waiting()
		}
	})
	return ctx, func() {
		cancel()
		stop()
	}
}
