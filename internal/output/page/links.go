package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
)

// maxSuspects bounds the suspects that get a link.
const maxSuspects = 20

// A link leads to a place in the timeline. state.js reads its URL.
type link struct {
	Text string

	from, to int64  // the time that needs detail, since 1970
	item     itemID // to select
	row      int    // whose items to mark, from 1
	set      *rowSet
	process  *process // if set, the time is selected in that process, unless there is an item

	url string // once the items have their numbers in the page
}

func (l *link) pointAt(id itemID, it *item) { l.item, l.from, l.to = id, it.from, it.to }

// URL returns "" if the link leads nowhere.
func (l *link) URL() string {
	switch {
	case l == nil:
		return ""
	case l.set != nil && l.set.Measured > 0:
		return fmt.Sprint("#row=", l.row-1)
	case l.set != nil:
		return l.set.longest.url
	}
	return l.url
}

func (l *link) resolve(number int, origin int64) {
	var parts []string
	switch {
	case number > 0 && l.row > 0:
		parts = append(parts, fmt.Sprint("row=", l.row-1), fmt.Sprint("item=", number-1))
	case number > 0:
		parts = append(parts, fmt.Sprint("item=", number-1))
	case l.process != nil:
		parts = append(parts, fmt.Sprintf("span=%d_%d&process=%d", l.from-origin, l.to-origin, l.process.number))
	case l.from < l.to:
		parts = append(parts, fmt.Sprintf("view=%d_%d", l.from-origin, l.to-origin))
	default:
		return
	}
	l.url = "#" + strings.Join(parts, "&")
}

// A guide finds the place in the timeline of everything that the report names.
type guide struct {
	*Timeline
	origin int64

	links    []*link // in the order in which they get detail
	rows     []*rowSet
	searches []*search
	suspects []*link
}

// A search looks among the items of a process that touch some time for the one with the least distance.
type search struct {
	link     *link
	process  *process
	from, to int64
	distance func(*item, *styleKey) (int64, bool)
	least    int64
}

func (g *guide) newLink(l link) *link {
	g.links = append(g.links, &l)
	return &l
}

func (g *guide) search(l *link, p *process, from, to int64, distance func(*item, *styleKey) (int64, bool)) {
	g.searches = append(g.searches, &search{l, p, from, to, distance, math.MaxInt64})
}

func abs(n int64) int64 { return max(n, -n) }

// named returns the process with that name that used the GPU at about that time, or nil.
func (g *guide) named(name string, at int64) (found *process) {
	for _, k := range g.tracks {
		p := k.process
		if k.kind == streamTrack && p.String() == name && (found == nil || p.working.Start <= at && at <= p.working.End) {
			found = p
		}
	}
	return found
}

// linkGap leads to the gap's item. A short gap has none, so its time is selected.
func (g *guide) linkGap(gap *analysis.Gap) *link {
	from, to := g.origin+gap.Start, g.origin+gap.Start+gap.Duration
	l := g.newLink(link{from: from, to: to, process: g.named(gap.Process, to)})
	g.search(l, l.process, from, to, func(it *item, key *styleKey) (int64, bool) {
		distance := abs(it.start-from) + abs(it.end-to)
		return distance, key.Kind == "idle" && distance < gap.Duration/100
	})
	return l
}

// linkProcess selects some of a process's time, or all of its GPU work if end is 0.
func (g *guide) linkProcess(name string, start, end int64) *link {
	l := &link{from: g.origin + start, to: g.origin + end, process: g.named(name, g.origin+(start+end)/2)}
	if l.process == nil {
		return nil
	}
	if end == 0 {
		l.from, l.to = l.process.working.Start, l.process.working.End
	}
	return g.newLink(*l)
}

// linkEndings leads to the end of each failed run, and to its last activity.
func (g *guide) linkEndings() (links []*link) {
	for _, r := range g.runs {
		if r.ending() == "" || len(links) >= maxSuspects {
			continue
		}
		last, since := r.Last, r.end-int64(time.Second)
		if last.Process != nil {
			at := last.Process.Date(last.Time)
			l := g.newLink(link{Text: "last activity of " + shown(last.Process.String())})
			g.search(l, g.process(last.Process), at-int64(time.Millisecond), at+int64(time.Millisecond), func(it *item, key *styleKey) (int64, bool) {
				return min(abs(it.from-at), abs(it.end-at)), g.tracks[it.track].kind != stepTrack && strings.HasPrefix(key.Name, last.Name)
			})
			links, since = append(links, l), min(at, r.end-int64(time.Millisecond))
		}
		margin := (r.end - since) / 4
		links = append(links, g.newLink(link{Text: r.ending(), from: since - margin, to: r.end + margin}))
	}
	return links
}

// linkTo also asks for the detail of a step's calls, which the host may have made long before the GPU ran it.
func (g *guide) linkTo(t *turn) *link {
	l, p := g.newLink(link{item: t.id, from: t.start, to: t.end}), t.series.process
	if t.series.loop != nil {
		g.newLink(link{from: p.Date(max(t.from, p.Job.Time)), to: p.Date(min(t.to, t.end-p.Date(0)))})
	}
	return l
}

// linkTurns asks for the detail of each strip's typical turn and its slowest ones, and returns the link that the page opens on.
func (g *guide) linkTurns() (home *link) {
	const slowest = 3
	for _, s := range g.series {
		if s.typical != nil {
			home = cmp.Or(home, g.linkTo(s.typical))
		}
	}
	for _, s := range g.series {
		steady := slices.DeleteFunc(slices.Clone(s.bars), func(t *turn) bool { return !t.steady })
		slices.SortStableFunc(steady, byDuration)
		for _, t := range steady[max(len(steady)-slowest, 0):] {
			g.linkTo(t)
		}
	}
	return home
}

// locate reads the log, to find the items of the rows, the searches and the suspects.
func (g *guide) locate(also func(*item)) {
	rowsOf := make([][]*rowSet, len(g.styles.list))
	for _, row := range g.rows {
		for _, style := range row.Styles {
			rowsOf[style] = append(rowsOf[style], row)
		}
	}
	g.log.each(func(id itemID, it *item) {
		also(it)
		p, key := g.tracks[it.track].process, &g.styles.list[it.style]
		steady := len(rowsOf[it.style]) > 0 && p.stepOf(it).counts()
		for _, row := range rowsOf[it.style] {
			row.consider(id, it, steady)
		}
		if key.Alarm && key.Kind == "launch" && len(g.suspects) < maxSuspects {
			name := key.Name
			if len(g.processes) > 1 {
				name = p.String() + ": " + name
			}
			g.suspects = append(g.suspects, g.newLink(link{Text: shown(name), item: id, from: it.from, to: it.to}))
		}
		for _, s := range g.searches {
			if s.process != p || it.to < s.from || s.to < it.from {
				continue
			}
			distance, fits := s.distance(it, key)
			if fits && distance < s.least {
				s.least = distance
				s.link.pointAt(id, it)
			}
		}
	})
}
