package shm

import "testing"

func TestTimelineFollowsAClockThatChangesSpeed(t *testing.T) {
	l := timeline{to: Instant{1000, 0}}
	l.extend(Instant{3000, 1000})
	l.extend(Instant{4000, 2000})
	for stamp, want := range map[uint64]int64{2000: 500, 3000: 1000, 3500: 1500, 4000: 2000} {
		got := l.time(stamp)
		if got != want {
			t.Errorf("stamp %d is at %d, want %d", stamp, got, want)
		}
	}
}
