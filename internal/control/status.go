package control

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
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
	Dump      string          `json:"dump,omitempty"` // the file that a Dump has saved
	Events    uint64          `json:"events"`
	Lost      uint64          `json:"lost"`
	Spans     uint64          `json:"spans_sent"`
	Spooled   uint64          `json:"spans_spooled"`
	Processes []ProcessStatus `json:"processes"`
	Error     string          `json:"error,omitempty"`

	Limit      *LimitStatus `json:"limit,omitempty"`       // set while a resume has a limit
	LimitEnded string       `json:"limit_ended,omitempty"` // says why, if a limit has paused the job
}

// A ProcessStatus is what a process is doing.
type ProcessStatus struct {
	PID     int            `json:"pid"`
	Name    string         `json:"name"`
	Paused  bool           `json:"paused"`
	GPU     bool           `json:"gpu"`     // its GPU work is being captured
	UsesGPU bool           `json:"-"`       // it has GPU work that could be captured
	Threads []ThreadStatus `json:"threads"` // only the threads that are in the middle of something

	Switching bool `json:"switching,omitempty"` // GPU has yet to follow the latest pause or resume
}

// A ThreadStatus is what a thread is in the middle of.
type ThreadStatus struct {
	ID         uint32    `json:"id"`
	Name       string    `json:"name"`
	Ranges     []Ongoing `json:"ranges"` // from the outermost
	Open       int       `json:"open"`   // the number of open ranges, listed or not
	Call       *Ongoing  `json:"call,omitempty"`
	Away       *Away     `json:"away,omitempty"`
	Launches   []Ongoing `json:"launches"`   // from the oldest
	Unfinished int       `json:"unfinished"` // the number of unfinished launches, listed or not
}

// Ongoing is a range, a call or a launch that has not been seen to end.
type Ongoing struct {
	Name  string `json:"name"`
	Range string `json:"range,omitempty"`
	Age   int64  `json:"age_ns"`
	Code
}

// Code says which code a thread is running, or was. It is zero without a stack.
type Code struct {
	Site     string `json:"site,omitempty"` // FILE:LINE
	Function string `json:"function,omitempty"`
	Library  bool   `json:"library,omitempty"` // the code is not the user's own
}

func codeOf(site model.Site) Code {
	return Code{Site: site.String(), Function: site.Function, Library: site.Known() && !site.Own}
}

// Away is the latest sample of a thread that is away from CUDA.
type Away struct {
	Age       int64  `json:"age_ns"` // since it left CUDA
	SampleAge int64  `json:"sample_age_ns"`
	State     string `json:"state,omitempty"`
	Code
	// StackAge is 0 if the sample found the thread at the site. Otherwise the thread was there that long ago.
	StackAge int64 `json:"stack_age_ns,omitempty"`
	Inside   *Code `json:"inside,omitempty"` // the innermost frame, if that is not the site
}

func awayOf(o model.Ongoing, s *event.Sample, now int64) *Away {
	site := model.SiteOf(s.Stack)
	a := &Away{Age: now - cmp.Or(o.Since, s.Time), SampleAge: max(now-s.Time, 0), Code: codeOf(site)}
	if s.State != 0 {
		a.State = s.State.String()
	}
	switch {
	case s.Age > 0:
		a.StackAge = a.SampleAge + s.Age
	case site.Known() && site.Frame != s.Stack.Frames[0]:
		a.Inside = new(codeOf(model.Site{Frame: s.Stack.Frames[0]}))
	}
	return a
}

// Describe returns the status of each process at the given time, in the same order. No list in it is nil.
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
	aged := func(o model.Ongoing) Ongoing {
		return Ongoing{Name: o.Name, Range: o.Range, Age: now - o.Since, Code: codeOf(model.SiteOf(o.Stack))}
	}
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
	for o, sample := range a.Away {
		of(o.Thread).Away = awayOf(o, sample, now)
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
