package page

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const (
	// maxChartPoints bounds the points of all charts together. Beyond it, the longest line's points are merged in pairs.
	maxChartPoints = 400_000
	maxChartLines  = 2000
)

// charts holds values over time, which the page draws under the timeline.
type charts struct {
	lines  []*chartLine
	byKey  map[chartKey]*chartLine
	points int
}

type chartKey struct {
	of     string // a GPU, for example
	series stats.Series
}

type chartLine struct {
	chartKey
	points []chartPoint
	merges int // how many values make a point
	merged int // how many the last point has so far
}

// A chartPoint has times since 1970. If they are equal, its value holds until the next point.
type chartPoint struct {
	start, end int64
	value      float32
}

// Measured implements [model.DeviceObserver].
func (t *Timeline) Measured(command *model.Process, ev event.Event) {
	stats.EachMeasurement(ev, func(uuid string, m stats.Measurement) {
		t.charts.add(chartKey{display.Prefix(uuid, 12), m.Series}, chartPoint{command.Date(m.Start), command.Date(m.End), float32(m.Value)})
	})
}

// add leaves out a point that overlaps the line's last one, as when several recordings have readings of one GPU.
func (c *charts) add(key chartKey, p chartPoint) {
	l := c.byKey[key]
	if l == nil && len(c.lines) < maxChartLines {
		l = &chartLine{chartKey: key, merges: 1, merged: 1}
		c.lines = append(c.lines, l)
		lazy.Set(&c.byKey, key, l)
	}
	if l == nil || p.end < p.start || len(l.points) > 0 && p.start < l.points[len(l.points)-1].end {
		return
	}
	if l.merged < l.merges {
		l.points[len(l.points)-1].include(p, l.merged)
		l.merged++
		return
	}
	l.points, l.merged = append(l.points, p), 1
	c.points++
	if c.points > maxChartPoints {
		c.points -= slices.MaxFunc(c.lines, func(a, b *chartLine) int { return len(a.points) - len(b.points) }).halve()
	}
}

// include makes p, which counts n times, the mean of itself and the next point.
func (p *chartPoint) include(next chartPoint, n int) {
	p.end, p.value = next.end, p.value+(next.value-p.value)/float32(n+1)
}

// halve merges l's points in pairs, and returns how many fewer there are.
func (l *chartLine) halve() int {
	before := len(l.points)
	kept := l.points[:0]
	for pair := range slices.Chunk(l.points, 2) {
		if len(pair) == 2 {
			pair[0].include(pair[1], 1)
		}
		kept = append(kept, pair[0])
	}
	l.points, l.merges = kept, 2*l.merges
	l.merged = l.merges
	return before - len(kept)
}

type chartData struct {
	Title string     `json:"title"`
	Unit  string     `json:"unit"`
	Lines []lineData `json:"lines"`
}

type lineData struct {
	Name string `json:"name"`
	// Points has three little-endian 32-bit numbers for each point: the microseconds from the previous point's end
	// to its start, its microseconds, and its value as a float. The first point counts from First.
	Points []byte `json:"points"`
	First  int64  `json:"first"`
}

// pack returns a chart for each group of series, in the order of their ranks. It leaves out lines that are always 0.
func (c *charts) pack(origin int64) (all []chartData) {
	lines := slices.Clone(c.lines)
	slices.SortStableFunc(lines, func(a, b *chartLine) int { return cmp.Compare(a.series.Group.Rank, b.series.Group.Rank) })
	several := slices.ContainsFunc(lines, func(l *chartLine) bool { return l.of != lines[0].of })
	for _, l := range lines {
		if !slices.ContainsFunc(l.points, func(p chartPoint) bool { return p.value != 0 }) {
			continue
		}
		title := l.series.Group.Name
		if several {
			title = display.Printable(l.of) + ": " + title
		}
		i := slices.IndexFunc(all, func(chart chartData) bool { return chart.Title == title })
		if i < 0 {
			i, all = len(all), append(all, chartData{Title: title, Unit: l.series.Group.Unit})
		}
		all[i].Lines = append(all[i].Lines, l.pack(origin))
	}
	return all
}

func (l *chartLine) pack(origin int64) lineData {
	data := lineData{Name: l.series.Name, First: l.points[0].start - origin}
	var at int64
	advance := func(to int64) {
		step := min(max((to-l.points[0].start)/1000-at, 0), math.MaxUint32)
		data.Points, at = binary.LittleEndian.AppendUint32(data.Points, uint32(step)), at+step
	}
	for _, p := range l.points {
		advance(p.start)
		advance(p.end)
		data.Points = binary.LittleEndian.AppendUint32(data.Points, math.Float32bits(p.value))
	}
	return data
}
