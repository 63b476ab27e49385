package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/playback"
	"github.com/gpuspan/gpuspan/internal/summary"
)

// The timeline's limits.
const (
	MaxItems = 1_000_000
	maxRows  = 200 // of a track
)

// A Timeline gathers traces, until it is full. The zero value is ready to use.
type Timeline struct {
	// From leaves out what ended earlier than this after the start of its run.
	From time.Duration

	items  []item
	styles styles
	tracks []*track
	byKey  map[trackKey]*track

	containers map[*model.Range][]int32 // the items that wait for each to be their parent
	skipped    uint64                   // events before From
	leftOut    uint64                   // events that came when it was full
	fullAt     int64                    // when the earliest of those began
}

// An item is a range, a mark, a stall or GPU work. Its times are since 1970.
type item struct {
	start, end, launched int64 // the last is 0 unless it is work whose launch is known
	amount               int64 // a range's busy time, or a transfer's bytes
	style, parent        int32 // the second is -1 for none
}

type trackKey struct {
	process *model.Process
	thread  *model.Thread
	stream  model.Stream
	onGPU   bool
}

type track struct {
	trackKey
	items []int32
}

// Add takes a trace.
func (t *Timeline) Add(trace *model.Trace) {
	p, root := trace.Process, trace.Root
	switch {
	case root.Kind == model.ProcessSpan:
	case root.End-p.Job.Time < int64(t.From):
		t.skipped += root.Events()
		delete(t.containers, root)
	case len(t.items) >= MaxItems && (!trace.Anchor || len(t.items) >= 2*MaxItems):
		t.leftOut += root.Events()
		t.fullAt = min(cmp.Or(t.fullAt, p.Date(root.Start)), p.Date(root.Start))
		delete(t.containers, root)
	default:
		first := int32(len(t.items))
		t.addRange(p, root, -1)
		for _, i := range t.containers[root] {
			t.items[i].parent = first
		}
		delete(t.containers, root)
		if len(trace.Containers) > 0 {
			t.awaitContainer(trace.Containers[0], first)
		}
	}
}

func (t *Timeline) awaitContainer(container *model.Range, first int32) {
	if t.containers == nil {
		t.containers = map[*model.Range][]int32{}
	}
	for i := first; int(i) < len(t.items); i++ {
		if t.items[i].parent < 0 {
			t.containers[container] = append(t.containers[container], i)
		}
	}
}

func (t *Timeline) addRange(p *model.Process, r *model.Range, parent int32) {
	host := func(thread *model.Thread) trackKey { return trackKey{process: p, thread: thread} }
	if r.IsRange() || r.Kind == model.LoneMark {
		s := annotated(r.Name, &r.Annotation)
		if r.Kind == model.LoneMark {
			s.Kind = "mark"
		}
		if r.Unfinished {
			s.Detail += " Its end was not seen."
		}
		if r.Incomplete {
			s.Detail += " Some of what happened in it is missing."
		}
		if r.Untraced {
			s.Detail += " GPU work was not captured for all of it, so its busy time is unknown."
		}
		parent = t.add(host(r.Thread), styleKey{style: s}, item{start: r.Start, end: r.End, amount: summary.Busy(r), parent: parent})
	}
	for i := range r.Marks {
		m := &r.Marks[i]
		s := annotated(m.Name, &m.Annotation)
		if s.Kind = "mark"; m.Failure != nil {
			s.Kind, s.Detail = "failure", m.Failure.Error
		}
		t.add(host(m.Thread), styleKey{style: s}, item{start: m.Time, end: m.Time, parent: parent})
	}
	for stall, l := range r.Calls() {
		if stall != nil {
			s := style{Name: stall.Kind.String(), Kind: "compile"}
			if stall.Kind.Waits() {
				s.Kind = "sync"
			}
			t.add(host(stall.Thread), styleKey{style: s}, item{start: stall.Time, end: stall.Returned, parent: parent})
		}
		if l == nil {
			continue
		}
		if l.Outcome != 0 {
			t.add(host(l.Thread), styleKey{style: untimed(l)}, item{start: l.Time, end: max(l.Returned, l.Time), parent: parent})
		}
		for i := range l.Work {
			t.addWork(p, l, &l.Work[i], parent)
		}
	}
	for _, child := range r.Ranges {
		t.addRange(p, child, parent)
	}
}

func untimed(l *model.Launch) style {
	s := style{Name: playback.UntimedName(l), Kind: "launch", Detail: "The time is that of the call. Its work on the GPU was never timed."}
	if l.Outcome == model.Suspect {
		s.Color, s.Detail = suspectColor, s.Detail+" It is the oldest on its stream that was not seen to finish."
	}
	return s
}

func annotated(name string, a *event.Annotation) style {
	s := style{Name: name, Kind: "range"}
	if a.HasColor {
		s.Color = fmt.Sprintf("#%06X", a.Color&0xFFFFFF)
	}
	if a.Domain != "" {
		s.Detail = "Domain " + a.Domain + "."
	}
	return s
}

func (t *Timeline) addWork(p *model.Process, l *model.Launch, w *model.Work, parent int32) {
	key := styleKey{style: style{Name: w.Name(), Kind: "kernel"}}
	if w.Kernel != nil {
		key.kernel = w.Kernel.Kernel
		key.kernel.Name = w.Kernel.Full
	}
	if w.Op == event.OpMemcpy || w.Op == event.OpMemset {
		key.Kind, key.Detail = "copy", playback.HostMemory(w)
	}
	if w.Migration != 0 {
		key.Detail = "Managed memory. Cause: " + naming.MigrationCause(w.Migration) + "."
	}
	if w.Node != nil && w.Node.Range != nil {
		key.Detail += " Captured in " + w.Node.Range.Name + "."
	}
	next := item{start: w.Start, end: w.End, amount: int64(w.Bytes), parent: parent}
	if l.Thread != nil {
		next.launched = p.Date(l.Time)
	}
	t.add(trackKey{process: p, stream: playback.Lane(w), onGPU: true}, key, next)
}

func (t *Timeline) add(where trackKey, key styleKey, next item) int32 {
	if t.byKey == nil {
		t.byKey = map[trackKey]*track{}
	}
	next.start, next.end, next.style = where.process.Date(next.start), where.process.Date(next.end), t.styles.of(key)
	if t.byKey[where] == nil {
		t.byKey[where] = &track{trackKey: where}
		t.tracks = append(t.tracks, t.byKey[where])
	}
	index := int32(len(t.items))
	t.items, t.byKey[where].items = append(t.items, next), append(t.byKey[where].items, index)
	return index
}

// sortTracks puts each process's threads before its streams.
func (t *Timeline) sortTracks() {
	order := func(k *track) (int, uint64) {
		switch {
		case k.onGPU:
			return 2, uint64(k.stream.Device)<<32 | uint64(k.stream.ID)
		case k.thread != nil:
			return 0, uint64(k.thread.ID)
		}
		return 1, 0
	}
	slices.SortStableFunc(t.tracks, func(a, b *track) int {
		kindA, idA := order(a)
		kindB, idB := order(b)
		p, q := a.process, b.process
		return cmp.Or(cmp.Compare(p.Place.Rank, q.Place.Rank), cmp.Compare(p.Job.Seed[0], q.Job.Seed[0]), cmp.Compare(p.PID, q.PID), kindA-kindB, cmp.Compare(idA, idB))
	})
}

func (k *track) label() string {
	switch {
	case k.onGPU:
		return k.process.StreamLabel(k.stream)
	case k.thread != nil:
		return fmt.Sprintf("%s %d", cmp.Or(k.thread.Name, "thread"), k.thread.ID)
	}
	return "driver"
}

// rows lays a track out so that nothing in a row overlaps, and what is inside a range is below it.
// It also returns how many items did not fit.
func (t *Timeline) rows(k *track) (rows [][]int32, leftOut uint64) {
	slices.SortStableFunc(k.items, func(a, b int32) int {
		return cmp.Or(cmp.Compare(t.items[a].start, t.items[b].start), cmp.Compare(t.items[b].end, t.items[a].end))
	})
	for _, i := range k.items {
		row := slices.IndexFunc(rows, func(row []int32) bool { return t.items[row[len(row)-1]].end <= t.items[i].start })
		switch {
		case row >= 0:
			rows[row] = append(rows[row], i)
		case len(rows) < maxRows:
			rows = append(rows, []int32{i})
		default:
			leftOut++
		}
	}
	return rows, leftOut
}
