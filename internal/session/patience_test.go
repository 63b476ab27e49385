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
		got := time.Since(began)
		if got != 65*time.Second {
			t.Errorf("it gave up after %v", got)
		}
	})
}

func TestOnlyTheMachinesFailuresAreShortages(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.ENOSPC: true, syscall.EDQUOT: true, syscall.ENOENT: false, syscall.EACCES: false} {
		if isShortage(fmt.Errorf("wrapped: %w", &os.PathError{Err: errno})) != want {
			t.Errorf("%v: want %v", errno, want)
		}
	}
}
