package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/interval"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A process is what the timeline knows of a traced process.
type process struct {
	*model.Process
	number   int // in the page; valid once the tracks are sorted
	steps    []turn
	loops    map[int]*series    // by [model.Loop.Number]
	requests map[string]*series // by their names' pattern
	untraced []interval.Interval
	offSince int64             // 0 while GPU work is captured
	working  interval.Interval // from its first GPU work to its last
}

func (t *Timeline) process(from *model.Process) *process {
	if t.processes[from] == nil {
		lazy.Set(&t.processes, from, &process{Process: from})
	}
	return t.processes[from]
}

// A trackKind is a kind of lane. A process's lanes are in the order of their kinds.
type trackKind int

const (
	stepTrack trackKind = iota - 2
	streamTrack
	threadTrack
)

var trackKindNames = map[trackKind]string{stepTrack: "steps", streamTrack: "stream", threadTrack: "thread"}

type trackKey struct {
	process *process
	kind    trackKind
	thread  *model.Thread
	stream  model.Stream
}

// A track is a lane of the timeline.
type track struct {
	trackKey
	index    int32 // in [Timeline.tracks]
	launches int   // of a thread
}

func (t *Timeline) track(key trackKey) *track {
	k := t.byKey[key]
	if k == nil {
		k = &track{trackKey: key, index: int32(len(t.tracks))}
		lazy.Set(&t.byKey, key, k)
		t.tracks = append(t.tracks, k)
	}
	return k
}

// sortedTracks puts a process's GPU first, and then its threads, from the one that launched the most.
func (t *Timeline) sortedTracks() []*track {
	id := func(k *track) uint64 {
		if k.thread != nil {
			return uint64(k.thread.ID)
		}
		return uint64(k.stream.Device)<<32 | uint64(k.stream.ID)
	}
	return slices.SortedStableFunc(slices.Values(t.tracks), func(a, b *track) int {
		p, q := a.process, b.process
		return cmp.Or(cmp.Compare(min(q.working.End, 1), min(p.working.End, 1)), cmp.Compare(p.Place.Rank, q.Place.Rank),
			cmp.Compare(p.Job.Seed[0], q.Job.Seed[0]), cmp.Compare(p.PID, q.PID), cmp.Compare(p.Start, q.Start),
			cmp.Compare(a.kind, b.kind), b.launches-a.launches, cmp.Compare(id(a), id(b)))
	})
}

func (k *track) label() string {
	switch {
	case k.kind == streamTrack:
		return k.process.StreamLabel(k.stream)
	case k.kind == stepTrack && len(k.process.steps) == 0:
		return "GPU idle gaps"
	case k.kind == stepTrack:
		return "GPU steps and idle gaps"
	case k.thread == watchdogLane:
		return k.thread.Name
	case k.thread != nil:
		return fmt.Sprintf("%s %d", cmp.Or(k.thread.Name, "thread"), k.thread.ID)
	}
	return "driver"
}
