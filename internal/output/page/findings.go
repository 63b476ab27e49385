package page

import (
	"strconv"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/text"
)

// A findingView is a finding with its links.
type findingView struct {
	analysis.Finding
	Link    *link
	Phrases []cell // of its evidence
	Lines   []lineView
}

// A lineView is a line that a finding names, with its stack.
type lineView struct {
	Text   string
	Link   *link
	Frames []frame
}

func (g *guide) linkFindings(r *text.Report) (views []findingView) {
	for _, f := range r.Findings {
		view, texts := findingView{Finding: f, Link: g.linkFinding(&f), Phrases: g.linkEvidence(&f)}, r.Culprits(f)
		for i, c := range f.Culprits() {
			site := model.SiteOf(c.Stack)
			row := g.codeSet(&analysis.LineRow{Of: site, After: c.After}, shown(site.String()), false)
			line := lineView{Text: texts[i], Link: g.linkRow(row)}
			for _, frame := range c.Stack.Frames {
				line.Frames = append(line.Frames, frameOf(frame))
			}
			view.Lines = append(view.Lines, line)
		}
		views = append(views, view)
	}
	return views
}

// linkFinding leads to the finding's step or request, or else to the gap, the work or the range that begins at its time.
func (g *guide) linkFinding(f *analysis.Finding) *link {
	const margin = int64(time.Millisecond)
	p, at := g.process(f.Of), g.origin+f.At
	if f.Kind == "hang" {
		return g.linkSilence(p, at)
	}
	named := g.linkTurn(p, at, func(t *turn) bool {
		if f.Step != nil {
			return t.series.loop != nil && t.index == *f.Step
		}
		return t.series.loop == nil && t.start <= at && at < t.end
	})
	if named != nil {
		return named
	}
	l := g.newLink(link{from: at - margin, to: at + 20*margin})
	g.search(l, p, at-margin, at+margin, func(it *item, key *styleKey) (int64, bool) {
		return abs(it.start - at), (key.Kind == "idle" || key.table == workTable) && abs(it.start-at) < margin || key.Kind == "range" && key.Name == f.Range
	})
	return l
}

// linkTurn leads to the wanted turn of a process that begins nearest to a time. It returns nil if there is none.
func (g *guide) linkTurn(p *process, at int64, wanted func(*turn) bool) *link {
	var best *turn
	for _, s := range g.series {
		for i := 0; s.process == p && i < len(s.turns); i++ {
			t := &s.turns[i]
			if wanted(t) && (best == nil || abs(t.start-at) < abs(best.start-at)) {
				best = t
			}
		}
	}
	if best == nil {
		return nil
	}
	return g.linkTo(best)
}

// namesInEvidence matches a quoted name, or a step's number.
var namesInEvidence = lazy.Regexp(`"([^"]+)"|\b[Ss]tep (\d+)\b`)

// linkEvidence divides a finding's evidence, and links each step and each name in it to its instance nearest to the finding's place.
func (g *guide) linkEvidence(f *analysis.Finding) (cells []cell) {
	p, at, rest := g.process(f.Of), g.origin+f.At, display.Printable(f.Evidence)
	for {
		match := namesInEvidence().FindStringSubmatchIndex(rest)
		if match == nil {
			return append(cells, cell{Text: rest})
		}
		next := cell{Text: rest[match[0]:match[1]]}
		if match[2] >= 0 {
			next.Link = g.linkName(p, at, rest[match[2]:match[3]])
		} else {
			index, _ := strconv.ParseUint(rest[match[4]:match[5]], 10, 64)
			next.Link = g.linkTurn(p, at, func(t *turn) bool { return t.series.loop != nil && t.index == index })
		}
		cells, rest = append(cells, cell{Text: rest[:match[0]]}, next), rest[match[1]:]
	}
}

// linkName takes a name as [display.Label] shows it.
func (g *guide) linkName(p *process, at int64, label string) *link {
	l, named := g.newLink(link{}), make([]bool, len(g.styles.list))
	for i := range g.styles.list {
		named[i] = display.Label(g.styles.list[i].Name) == label
	}
	g.search(l, p, g.first, g.last, func(it *item, _ *styleKey) (int64, bool) { return abs(it.start - at), named[it.style] })
	return l
}
