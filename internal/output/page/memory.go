package page

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A chart's shape has these many units. The page stretches it.
const chartWidth, chartHeight, maxCharts = 1000, 100, 8

// A memoryChart draws one account from the run's first allocation on, and the tensors in it if there are any.
type memoryChart struct {
	Title, Peak   string
	Start, End    string // the times of its edges
	PeakURL       string // leads to the time of the peak in the timeline
	Path, Tensors string // SVG paths
}

var memoryGroup = &stats.SeriesGroup{Name: "Allocated memory", Unit: "MiB", Rank: 10}

// chartMemory offers the largest accounts on each GPU under the timeline, on its scale.
func (t *Timeline) chartMemory(r *text.Report) {
	var shown [model.Stores]int
	for _, a := range r.Accounts {
		p := a.Of.Process
		shown[a.Of.Store]++
		if shown[a.Of.Store] > maxCharts/2 || a.Of.Store > model.InTensors {
			continue
		}
		device, _ := p.Device(a.Of.Device)
		key := chartKey{display.Prefix(device.UUID, 12), stats.Series{Name: display.Printable(a.Of.Name() + ", " + a.Process), Group: memoryGroup}}
		for at, bytes := range a.Of.Track.Points {
			t.charts.add(key, chartPoint{p.Date(at), p.Date(at), float32(bytes) / (1 << 20)})
		}
		t.charts.add(key, chartPoint{t.last, t.last, 0})
	}
}

func (g *guide) memoryCharts(r *text.Report) (charts []memoryChart) {
	start := max(firstAllocation(r, g.last), r.Start)
	length := max(g.last-start, 1)
	for _, a := range r.Accounts {
		if a.Of.Store == model.InTensors || len(charts) == maxCharts {
			continue
		}
		c := memoryChart{
			Title: display.Printable(a.Of.Name() + ", " + a.Process), Start: display.Duration(start - r.Start), End: display.Duration(g.last - r.Start),
			Peak:    fmt.Sprintf("%s, %s into the run", display.Bytes(a.Peak), display.Duration(a.PeakAt)),
			PeakURL: g.linkPeak(r, &a).URL(), Path: shapeOf(&a, a.Peak, start, length),
		}
		if a.AtLeast {
			c.Peak = "at least " + c.Peak
		}
		for _, tensors := range r.Accounts {
			if a.Of.Store == model.OnDevice && tensors.Of.Store == model.InTensors && tensors.Of.Process == a.Of.Process && tensors.Of.Device == a.Of.Device {
				c.Tensors = shapeOf(&tensors, a.Peak, start, length)
			}
		}
		charts = append(charts, c)
	}
	return charts
}

// linkPeak leads to the time around an account's peak.
func (g *guide) linkPeak(r *text.Report, a *analysis.Account) *link {
	margin := max((g.last-max(firstAllocation(r, g.last), r.Start))/200, 1)
	l := &link{from: g.origin + max(a.PeakAt-margin, 0), to: g.origin + a.PeakAt + margin}
	l.resolve(0, g.origin)
	return l
}

// linkHolder marks the calls and the work of a holder's line. If the timeline has none, it leads to the peak.
func (g *guide) linkHolder(r *text.Report, h *analysis.Holder, name string) *link {
	set := g.codeSet(&analysis.LineRow{Of: model.SiteOf(h.Stack)}, name, false)
	if len(set.Styles) > 0 {
		return g.linkRow(set)
	}
	for i := range r.Accounts {
		for j := range r.Accounts[i].Holders {
			if h == &r.Accounts[i].Holders[j] {
				return g.linkPeak(r, &r.Accounts[i])
			}
		}
	}
	return nil
}

// firstAllocation returns when any account first held memory, or latest if that is earlier.
func firstAllocation(r *text.Report, latest int64) int64 {
	for _, a := range r.Accounts {
		for at, bytes := range a.Of.Track.Points {
			if bytes > 0 {
				latest = min(latest, a.Of.Process.Date(at))
				break
			}
		}
	}
	return latest
}

// shapeOf returns the shape under an account's track. Each column is drawn at the most that was held in it.
func shapeOf(a *analysis.Account, top, origin, length int64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", chartHeight)
	start, before := origin-a.Of.Process.Date(0), float64(chartHeight)
	for x := range int64(chartWidth) {
		edge := func(x int64) int64 { return start + int64(float64(length)*float64(x)/chartWidth) }
		_, peak := a.Of.Track.Between(edge(x), edge(x+1)+1)
		y := max(chartHeight*(1-float64(peak)/float64(top)), 0)
		if y != before {
			fmt.Fprintf(&path, "H%dV%.1f", x, y)
		}
		before = y
	}
	fmt.Fprintf(&path, "H%dV%dZ", chartWidth, chartHeight)
	return path.String()
}
