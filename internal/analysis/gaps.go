package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	minGap        = int64(20 * time.Microsecond)
	maxActivities = 1 << 16
)

// gaps keeps the longest idle gaps, each with the innermost activity that covers half of it.
// Either the gap or the activity may be known first.
type gaps struct {
	longest    []gap      // from the longest
	activities []activity // that may cover gaps which are still to be found
}

type gap struct {
	device     *device
	start, end int64
	next       piece
	during     activity
}

// An activity is a range or a stall.
type activity struct {
	process    *process
	start, end int64
	name, root string
}

// least returns how long a gap must be to be kept.
func (g *gaps) least() int64 {
	if len(g.longest) < stats.KeptGaps {
		return minGap
	}
	last := &g.longest[stats.KeptGaps-1]
	return last.end - last.start + 1
}

func (g *gaps) note(d *device, next *piece, idle int64) {
	if idle < g.least() {
		return
	}
	found := gap{device: d, start: next.start - idle, end: next.start, next: *next}
	for i := range g.activities {
		found.consider(&g.activities[i])
	}
	i, _ := slices.BinarySearchFunc(g.longest, idle, func(a gap, idle int64) int { return cmp.Compare(idle, a.end-a.start) })
	g.longest = slices.Insert(g.longest, i, found)
	g.longest = g.longest[:min(len(g.longest), stats.KeptGaps)]
}

func (g *gap) consider(a *activity) {
	if a.process.Process == g.next.process.Process && 2*(min(a.end, g.end)-max(a.start, g.start)) >= g.end-g.start &&
		(g.during.process == nil || a.end-a.start < g.during.end-g.during.start) {
		g.during = *a
	}
}

// noteActivities offers the ranges and stalls of r's subtree. outermost is the outermost range around r that has a row.
func (a *Analysis) noteActivities(p *process, r, outermost *model.Range) {
	row, inner := a.tables.RowOf(r), outermost
	if row != nil && outermost == nil {
		inner = r
	}
	for _, s := range r.Stalls {
		a.noteActivity(activity{process: p, start: p.Date(s.Time), end: p.Date(s.Returned), name: s.Kind.String()}, inner)
	}
	for _, child := range r.Ranges {
		a.noteActivities(p, child, inner)
	}
	if row != nil {
		a.noteActivity(activity{process: p, start: p.Date(r.Start), end: p.Date(r.End), name: row.Name}, outermost)
	}
}

// noteActivity offers an activity as the explanation of gaps. outermost is the outermost range around it, if any.
func (a *Analysis) noteActivity(next activity, outermost *model.Range) {
	g := &a.gaps
	tooShort := 2*(next.end-next.start) < g.least()-1
	withoutGPU := next.process.reached == 0 && next.process.device == nil
	if tooShort || withoutGPU && len(g.activities) >= maxActivities/16 {
		return
	}
	if outermost != nil {
		next.root = a.brief(outermost.Name)
	}
	for i := range g.longest {
		g.longest[i].consider(&next)
	}
	if len(g.activities) >= maxActivities {
		g.activities = slices.Delete(g.activities, 0, maxActivities/2)
	}
	g.activities = append(g.activities, next)
}

// forgetActivities is called once all work from before horizon has been swept.
func (g *gaps) forgetActivities(horizon int64, devices map[*stats.Device]*device) {
	g.activities = slices.DeleteFunc(g.activities, func(a activity) bool {
		for _, d := range devices {
			idleSince := d.busyUntil()
			if a.end > idleSince && 2*(a.end-a.start) >= horizon-idleSince {
				return false
			}
		}
		return a.end < horizon
	})
}
