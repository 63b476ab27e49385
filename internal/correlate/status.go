package correlate

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// What a status lists of one thread, at most.
const maxListedRanges, maxListedLaunches = 32, 3

// A ProcessStatus is what a process is doing.
type ProcessStatus struct {
	PID     int            `json:"pid"`
	Name    string         `json:"name"`
	Paused  bool           `json:"paused"`
	GPU     bool           `json:"gpu"`     // its GPU work is being captured
	UsesGPU bool           `json:"-"`       // or could be
	Threads []ThreadStatus `json:"threads"` // those with anything to show
}

// A ThreadStatus is what a thread is in the middle of.
type ThreadStatus struct {
	ID         uint32    `json:"id"`
	Name       string    `json:"name"`
	Ranges     []Ongoing `json:"ranges"` // from the outermost
	Open       int       `json:"open"`   // how many there are
	Call       *Ongoing  `json:"call,omitempty"`
	Launches   []Ongoing `json:"launches"`   // from the oldest
	Unfinished int       `json:"unfinished"` // how many there are
}

// Ongoing is a range, a call or a launch that has not been seen to end.
type Ongoing struct {
	Name  string `json:"name"`
	Range string `json:"range,omitempty"`
	Age   int64  `json:"age_ns"`
}

var callNames = [...]string{
	event.OpKernel: "kernel launch", event.OpMemcpy: "copy", event.OpMemset: "memset", event.OpGraph: "graph launch",
	event.OpStreamSync: model.StreamSync.String(), event.OpEventSync: model.EventSync.String(), event.OpDeviceSync: model.DeviceSync.String(),
	event.OpFree: "free", event.OpLoad: model.ModuleLoad.String(), event.OpLink: model.JIT.String(), event.OpLookup: model.ModuleLoad.String(),
}

// Status describes the running processes as of now.
func (c *Correlator) Status(now int64) []ProcessStatus {
	all := []ProcessStatus{}
	for _, number := range slices.Sorted(maps.Keys(c.processes)) {
		all = append(all, c.processes[number].status(now))
	}
	return all
}

func (p *process) status(now int64) ProcessStatus {
	threads := map[uint32]*ThreadStatus{}
	of := func(t *thread) *ThreadStatus {
		if threads[t.ID] == nil {
			threads[t.ID] = &ThreadStatus{ID: t.ID, Name: t.Name, Ranges: []Ongoing{}, Launches: []Ongoing{}}
		}
		return threads[t.ID]
	}
	for r := p.all.first; r != nil; r = r.links[inProcess].next {
		s := of(r.thread)
		s.Open++
		if s.Open <= maxListedRanges {
			s.Ranges = append(s.Ranges, Ongoing{Name: r.Name, Age: now - r.Start})
		}
	}
	for _, t := range p.threads {
		if op := int(t.call.op); op != 0 && op < len(callNames) {
			of(t).Call = &Ongoing{Name: callNames[op], Age: now - t.call.time}
		}
	}
	for _, l := range p.queue {
		if p.awaited(l) && !p.hasFinished(l) {
			s := of(l.thread)
			if s.Unfinished++; s.Unfinished <= maxListedLaunches {
				s.Launches = append(s.Launches, Ongoing{p.c.launchName(l), l.in, now - l.Time})
			}
		}
	}
	s := ProcessStatus{PID: p.PID, Name: p.String(), Paused: p.paused, UsesGPU: p.gpu > 0 || p.gpuOff, Threads: []ThreadStatus{}}
	s.GPU = s.UsesGPU && !p.gpuOff
	for _, id := range slices.Sorted(maps.Keys(threads)) {
		s.Threads = append(s.Threads, *threads[id])
	}
	return s
}
