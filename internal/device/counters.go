package device

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	// maxWait is how long work waits for the samples that cover it. After such a wait has been in vain,
	// no work waits for impatience, so that a slow sampler cannot hold the agent up.
	maxWait, impatience = 100 * time.Millisecond, 5 * time.Second
	// keptWhilePaused is the number of samples from before a resume, or from before the first process, that are kept.
	keptWhilePaused = 1000
)

// Counters samples the hardware counters of the GPUs that a run uses. Give it to a [Monitor].
type Counters struct {
	libraries []string
	gpus      map[string]*sampledGPU // by UUID
	disabled  bool                   // no GPU's counters can be had
	warnings  []string               // wait for the stream
}

// A sampledGPU is a GPU whose sampler has been started.
type sampledGPU struct {
	*sampler
	uuid      string
	failed    bool
	covered   int64 // the end of its latest sample, or 0
	waitAfter time.Time
	pending   []event.CounterSample // not in the stream yet
}

// StartCounters prepares to sample. If only one GPU is visible, it waits until that GPU is being sampled, so
// that the command's first kernels have counters too. Of several GPUs, each is sampled once the run uses it, since
// others may need the rest. The executable must call [ServeSampler] when its only argument is [SamplerCommand].
// library is the value of --cupti, and program the command's executable.
func StartCounters(library, program string) *Counters {
	c := &Counters{libraries: libraries(library, program), gpus: map[string]*sampledGPU{}}
	s := startSampler(request{Libraries: c.libraries, OnlyGPU: true})
	r := s.first()
	if r.UUID == "" {
		stopAll(s)
		c.disabled = r.Error != ""
	} else {
		c.gpus[r.UUID] = &sampledGPU{sampler: s, uuid: r.UUID, failed: r.Error != "", covered: cupti.Now()}
	}
	if r.Error != "" {
		c.warn(r.Error)
	}
	return c
}

// Close gives the counters back. c may be nil.
func (c *Counters) Close() {
	if c == nil {
		return
	}
	var samplers []*sampler
	for _, g := range c.gpus {
		samplers = append(samplers, g.sampler)
	}
	stopAll(samplers...)
	c.gpus, c.disabled = nil, true
}

func (c *Counters) warn(why string) {
	c.warnings = append(c.warnings, fmt.Sprintf("going on without hardware counters: %s", why))
}

// watch starts to sample a GPU, unless that has been tried.
func (c *Counters) watch(uuid string) {
	if !c.disabled && c.gpus[uuid] == nil {
		c.gpus[uuid] = &sampledGPU{sampler: startSampler(request{Libraries: c.libraries, UUID: uuid}), uuid: uuid}
	}
}

// collect takes the replies that have come for g, without waiting.
func (c *Counters) collect(g *sampledGPU) {
	for !g.failed && len(g.replies) > 0 {
		c.take(g, <-g.replies)
	}
}

func (c *Counters) take(g *sampledGPU, r reply) {
	if r.Error != "" {
		g.failed = true
		c.warn(r.Error)
	}
	if len(r.Samples) > 0 {
		g.pending, g.covered = append(g.pending, r.Samples...), r.Samples[len(r.Samples)-1].End
	}
}

// lacks reports whether g may yet get samples from before the given time.
func (g *sampledGPU) lacks(until int64) bool {
	return g != nil && !g.failed && g.covered != 0 && g.covered < until
}

// await waits a moment for g's samples up to the given time.
func (c *Counters) await(g *sampledGPU, until int64) {
	if time.Now().Before(g.waitAfter) {
		return
	}
	timeout := time.After(maxWait)
	for c.collect(g); g.lacks(until); {
		signalOnce(g.ask)
		select {
		case r := <-g.replies:
			c.take(g, r)
		case <-timeout:
			g.waitAfter = time.Now().Add(impatience)
			return
		}
	}
}

// flush returns an event with g's new samples, or nil. While nothing is captured, it keeps only the latest.
func (g *sampledGPU) flush(capturing bool) *event.Counters {
	if !capturing {
		g.pending = slices.Delete(g.pending, 0, max(len(g.pending)-keptWhilePaused, 0))
	}
	if !capturing || len(g.pending) == 0 {
		return nil
	}
	e := &event.Counters{Header: event.Header{Time: min(g.covered, cupti.Now())}, UUID: g.uuid, Samples: g.pending}
	g.pending = nil
	return e
}

// samplerOf returns the pid of the process that samples a GPU, or 0. c may be nil.
func (c *Counters) samplerOf(uuid string) int {
	if c == nil || c.gpus[uuid] == nil || c.gpus[uuid].process == nil {
		return 0
	}
	return c.gpus[uuid].process.Pid
}
