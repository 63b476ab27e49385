package device

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A sampledRun is a Monitor with a made-up sampler, and one process on its GPU.
type sampledRun struct {
	*Monitor
	gpu   *sampledGPU
	added []string
}

func startSampledRun(t *testing.T) *sampledRun {
	t.Helper()
	r := &sampledRun{gpu: &sampledGPU{sampler: &sampler{replies: make(chan reply, 8), ask: make(chan struct{}, 1)}, uuid: "GPU-0", covered: 1}}
	r.Monitor = NewMonitor(t.Context(), Stream{Add: func(ev event.Event) {
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Counters:
			r.added = append(r.added, fmt.Sprint(len(e.Samples), " samples"))
		case *event.Notice:
			r.added = append(r.added, e.Text)
		}
	}})
	r.counters, r.known["GPU-0"] = &Counters{gpus: map[string]*sampledGPU{"GPU-0": r.gpu}}, true
	r.Handle(&event.ProcessStart{Header: event.Header{Process: 1}})
	r.Handle(&event.Device{Header: event.Header{Process: 1}, Index: 3, UUID: "GPU-0"})
	return r
}

func (r *sampledRun) work(end int64) {
	r.Handle(&event.Work{Header: event.Header{Process: 1}, Device: 3, End: end})
}

func (r *sampledRun) want(t *testing.T, added ...string) {
	t.Helper()
	if !slices.Equal(r.added, added) {
		t.Errorf("got %q; want %q", r.added, added)
	}
}

func TestSamplesComeBeforeTheirWork(t *testing.T) {
	r := startSampledRun(t)
	go func() {
		for _, end := range []int64{10, 20} {
			<-r.gpu.ask
			r.gpu.replies <- reply{Samples: []event.CounterSample{{Start: end - 10, End: end}}}
		}
	}()
	r.work(15)
	r.work(20)
	r.want(t, "2 samples")
}

func TestASilentSamplerHoldsWorkUpOnlyOnce(t *testing.T) {
	r := startSampledRun(t)
	began := time.Now()
	for end := range int64(1000) {
		r.work(10 + end)
	}
	if time.Since(began) > 100*maxWait {
		t.Errorf("it took %v", time.Since(began))
	}
	r.gpu.replies <- reply{Error: "it broke"}
	r.addCounters()
	r.addCounters()
	r.want(t, "going on without hardware counters: it broke")
}

func TestAPauseKeepsOnlyItsLastSamples(t *testing.T) {
	r := startSampledRun(t)
	r.Handle(&event.Switch{Header: event.Header{Process: 1}})
	r.gpu.replies <- reply{Samples: make([]event.CounterSample, 3*keptWhilePaused)}
	r.addCounters()
	r.want(t)
	r.Handle(&event.Switch{Header: event.Header{Process: 1}, On: true})
	r.addCounters()
	r.want(t, fmt.Sprint(keptWhilePaused, " samples"))
}

func TestAStrangerOnTheGPUIsNamedOnce(t *testing.T) {
	r := startSampledRun(t)
	r.traced.hostPIDs = true
	r.work(0)
	read := func(strangers int) {
		r.add(&event.Reading{UUID: "GPU-0", Users: slices.Repeat([]event.User{{PID: 99}}, strangers)}, nil)
	}
	read(1)
	read(0)
	read(1)
	r.want(t)
	read(1)
	read(1)
	r.want(t, "another process uses the GPU, and the hardware counters include its work; give the job a GPU of its own")
}
