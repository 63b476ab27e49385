package analysis

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

// A server says what a made-up server does at each time since its start.
type server struct {
	lasts time.Duration
	keeps func(at time.Duration) time.Duration // for how long a request's MiB stays allocated
	every func(at time.Duration) time.Duration // the mean time between requests
}

func (c server) growth(t *testing.T, seed int64) *Finding {
	random := rand.New(rand.NewSource(seed))
	found := watch(t, func(s *eventtest.Stream) {
		type held struct {
			address uint64
			until   time.Duration
		}
		var live []held
		for i, start := uint64(1), s.Now; s.Now-start < int64(c.lasts); i++ {
			at := time.Duration(s.Now - start)
			s.In(fmt.Sprint("request ", i), func() {
				s.At(eventtest.NewStack("serve.c:7 answer"), func() { s.Allocate(event.DeviceMemory, i, 1<<20) })
				computeAndWait(s, time.Duration(5+random.Intn(10))*ms)
			})
			live = slices.DeleteFunc(append(live, held{i, at + c.keeps(at)}), func(h held) bool {
				if h.until <= at {
					s.Free(event.DeviceMemory, h.address)
				}
				return h.until <= at
			})
			s.Sleep(time.Duration(random.ExpFloat64() * float64(c.every(at))))
			s.Flush()
		}
		for _, h := range live {
			s.Free(event.DeviceMemory, h.address)
		}
	}).Findings()
	if len(found) == 0 || found[0].Kind != growthKind {
		return nil
	}
	return &found[0]
}

func always(d time.Duration) func(time.Duration) time.Duration {
	return func(time.Duration) time.Duration { return d }
}

func TestAServerWhoseRequestsLeakIsFound(t *testing.T) {
	f := server{3 * time.Minute, always(time.Hour), always(90 * ms)}.growth(t, 1)
	if f == nil {
		t.Fatal("no finding")
	}
	wantFirst(t, []Finding{*f}, growthKind, "of requests, the memory allocated on GPU 0 rose", "Free in each request")
	if f.BytesPerSecond < 9<<20 || f.BytesPerSecond > 11<<20 || f.BytesPerStep != 0 || f.Step != nil || f.Site != "serve.c:7" || f.SiteBytesPerSecond < 8<<20 {
		t.Errorf("got %+v", f)
	}
}

func TestAServersCacheAndLoadAreNoLeak(t *testing.T) {
	for name, c := range map[string]server{
		"a cache that levels off": {3 * time.Minute, always(2 * time.Minute), always(90 * ms)},
		"a short run":             {time.Minute, always(time.Hour), always(90 * ms)},
		"steady sessions":         {3 * time.Minute, always(10 * time.Second), always(90 * ms)},
		"more and more sessions": {3 * time.Minute, always(20 * time.Second), func(at time.Duration) time.Duration {
			return time.Duration(float64(time.Second) / (2 + at.Seconds()/10))
		}},
	} {
		for seed := range int64(5) {
			f := c.growth(t, seed)
			if f != nil {
				t.Errorf("%s, seed %d: %s", name, seed, f.Evidence)
			}
		}
	}
}
