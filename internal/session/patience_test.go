package session

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestPatienceEndsOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		progress := func() uint64 { return uint64(min(time.Since(began), time.Minute) / time.Second) }
		ctx, release := whileProgressing(t.Context(), 5*time.Second, progress, func() {})
		defer release()
		<-ctx.Done()
		if got := time.Since(began); got != 65*time.Second {
			t.Errorf("it gave up after %v", got)
		}
	})
}

func TestPulseTellsWorkFromAStall(t *testing.T) {
	p := pulse{tick: time.Second}
	var cpu time.Duration
	beats := func(ticks int, progress uint64, cpuPerTick time.Duration) (count int) {
		for range ticks {
			cpu += cpuPerTick
			if p.beats(progress, cpu) {
				count++
			}
		}
		return count
	}
	if idle, moved, endless := beats(10, 0, 50*time.Microsecond), beats(1, 1, 0), beats(1000, 1, time.Second); idle != 0 || moved != 1 || endless != 59 {
		t.Errorf("it beat %d times while idle, %d on progress and %d in an endless loop", idle, moved, endless)
	}
}

func TestOnlyTheMachinesFailuresAreShortages(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.ENOENT: false, syscall.EACCES: false} {
		if isShortage(fmt.Errorf("wrapped: %w", &os.PathError{Err: errno})) != want {
			t.Errorf("%v: want %v", errno, want)
		}
	}
}
