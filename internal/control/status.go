package control

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

// A status lists at most this many of one thread's ranges and launches.
const maxListedRanges, maxListedLaunches = 32, 3

// A Status is what a job is doing. Its JSON is what `gpuspan ctl status --json` prints.
type Status struct {
	PID       int             `json:"pid"` // of gpuspan run
	Program   string          `json:"program"`
	Age       int64           `json:"age_ns"`
	Paused    bool            `json:"paused"`
	Collector string          `json:"collector,omitempty"`
	Recording string          `json:"recording,omitempty"`
	Events    uint64          `json:"events"`
	Lost      uint64          `json:"lost"`
	Spans     uint64          `json:"spans_sent"`
	Spooled   uint64          `json:"spans_spooled"`
	Processes []ProcessStatus `json:"processes"`
	Error     string          `json:"error,omitempty"`
}

// A ProcessStatus is what a process is doing.
type ProcessStatus struct {
	PID     int            `json:"pid"`
	Name    string         `json:"name"`
	Paused  bool           `json:"paused"`
	GPU     bool           `json:"gpu"`     // its GPU work is being captured
	UsesGPU bool           `json:"-"`       // it has GPU work that could be captured
	Threads []ThreadStatus `json:"threads"` // only the threads that are in the middle of something
}

// A ThreadStatus is what a thread is in the middle of.
type ThreadStatus struct {
	ID         uint32    `json:"id"`
	Name       string    `json:"name"`
	Ranges     []Ongoing `json:"ranges"` // from the outermost
	Open       int       `json:"open"`   // the number of open ranges, listed or not
	Call       *Ongoing  `json:"call,omitempty"`
	Launches   []Ongoing `json:"launches"`   // from the oldest
	Unfinished int       `json:"unfinished"` // the number of unfinished launches, listed or not
}

// Ongoing is a range, a call or a launch that has not been seen to end.
type Ongoing struct {
	Name  string `json:"name"`
	Range string `json:"range,omitempty"`
	Age   int64  `json:"age_ns"`
}

// Describe returns the status of each process at the given time. No list in it is nil.
func Describe(activities []model.Activity, now int64) []ProcessStatus {
	all := []ProcessStatus{}
	for _, a := range activities {
		all = append(all, ProcessStatus{
			PID: a.Process.PID, Name: a.Process.String(), Paused: a.Paused,
			GPU: a.UsesGPU && !a.GPUOff, UsesGPU: a.UsesGPU, Threads: describeThreads(a, now),
		})
	}
	return all
}

func describeThreads(a model.Activity, now int64) []ThreadStatus {
	threads := map[uint32]*ThreadStatus{}
	of := func(t *model.Thread) *ThreadStatus {
		if threads[t.ID] == nil {
			threads[t.ID] = &ThreadStatus{ID: t.ID, Name: t.Name, Ranges: []Ongoing{}, Launches: []Ongoing{}}
		}
		return threads[t.ID]
	}
	aged := func(o model.Ongoing) Ongoing { return Ongoing{Name: o.Name, Range: o.Range, Age: now - o.Since} }
	for r := range a.Ranges {
		t := of(r.Thread)
		t.Open++
		if t.Open <= maxListedRanges {
			t.Ranges = append(t.Ranges, aged(r))
		}
	}
	for call := range a.Calls {
		of(call.Thread).Call = new(aged(call))
	}
	for l := range a.Launches {
		t := of(l.Thread)
		t.Unfinished++
		if t.Unfinished <= maxListedLaunches {
			t.Launches = append(t.Launches, aged(l))
		}
	}
	sorted := []ThreadStatus{}
	for _, id := range slices.Sorted(maps.Keys(threads)) {
		sorted = append(sorted, *threads[id])
	}
	return sorted
}
