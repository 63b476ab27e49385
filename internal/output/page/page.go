// Package page writes a report and its timeline as one HTML file that needs no network.
//
// A [Timeline] logs every item of a run. Once the report is finished, a guide finds the items that it names, a grid
// chooses the times that get detail, and a packer encodes those items for the script. model.js decodes them.
package page

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/text"
)

const tableRows = 200

//go:embed *.html *.css *.js
var files embed.FS

// reportScripts are joined in this order, so they share one scope. A new view is a file here, and a line in main.js.
var reportScripts = []string{
	"dom.js", "tables.js", "model.js", "state.js", "colors.js", "search.js", "lanes.js", "canvas.js",
	"details.js", "sums.js", "selection.js", "strips.js", "charts.js", "flame.js", "controls.js", "main.js",
}

// Write writes the page, and returns what its timeline leaves out, which the page says too.
func Write(w io.Writer, r *text.Report, t *Timeline) (omissions []string, err error) {
	t.first = cmp.Or(t.first, r.Start)
	t.last = max(t.last, t.first+1)
	t.endPauses()
	t.finishSeries(r.Steps, r.Start)
	t.chartMemory(r)
	g := &guide{Timeline: t, origin: r.Start}
	endings, findings, home, tables := g.linkEndings(), g.linkFindings(r), g.linkTurns(), g.linkTables(r)
	p := g.pack(r)
	if home == nil && len(endings) > 0 {
		home = endings[len(endings)-1]
	}
	p.Home = home.URL()
	if t.From > 0 {
		p.Home = fmt.Sprintf("#view=%d_%d", t.From, max(p.Last, int64(t.From)))
	}
	if err := t.log.failure(); err != nil {
		return nil, err
	}
	description, err := json.Marshal(&p.data)
	if err != nil {
		return nil, err
	}
	omissions = p.omissions()
	return omissions, render(w, "page.html", reportScripts, map[string]any{
		"Report": r, "Breakdown": breakdownOf(&r.Answer), "Findings": findings, "Endings": append(endings, g.suspects...), "Tables": tables,
		"Memory": g.memoryCharts(r), "Omissions": omissions, "HasFlame": len(p.Flame.Stacks) > 0, "Data": map[string][]byte{"description": compress(description), "items": compress(p.items)},
	})
}

func (g *guide) pack(r *text.Report) *packer {
	budget := cmp.Or(g.budget, maxDetail)
	cells := newGrid(g.first, g.last, budget)
	g.locate(cells.count)
	cells.choose(g.links, g.origin+int64(g.From))
	p := &packer{guide: g}
	p.layOut(p.keep(cells))
	if r.Steady != nil && r.Steady.Count > 0 {
		p.Flame = g.styles.stacks.flameOf(r.Steady.Stacks, r.Steady.Count)
	} else {
		p.Flame = g.styles.stacks.flameOf(r.Stacks, 0)
	}
	p.finish()
	return p
}

func (p *packer) omissions() (omissions []string) {
	if p.outlinedEvents > 0 {
		omissions = append(omissions, fmt.Sprintf("For %s, the timeline has only an outline. It has the detail of typical and slow steps, and of what the page links to; "+
			"--timeline-from chooses where the rest of its detail begins. The report's tables count every event.", display.Counted(p.outlinedEvents, "event")))
	}
	if p.overlapping > 0 {
		omissions = append(omissions, fmt.Sprintf("The timeline leaves out %s that would need more than %d rows in one lane. The report's tables count every event.",
			display.Counted(p.overlapping, "event"), maxRows))
	}
	return omissions
}

// A part is a share of the bar under the answer. The answer gives its time.
type part struct {
	Name, Class, Share string
}

// breakdownOf divides the time that the answer divides.
func breakdownOf(a *analysis.Answer) (parts []part) {
	var split analysis.Split
	if a.Steady != nil {
		split = a.Steady.Loop.Split
	} else if len(a.Processes) > 0 {
		split = a.Processes[0].Split
	}
	whole := split.Busy
	for _, ns := range split.Idle {
		whole += ns
	}
	add := func(name, class string, ns int64) {
		if ns > whole/2000 {
			parts = append(parts, part{name, class, display.Share(ns, whole)})
		}
	}
	add("GPU busy", "busy", split.Busy)
	for cause := range model.Untraced {
		add("idle: "+cause.String(), cause.String(), split.Idle[cause.String()])
	}
	add("untraced", "untraced", split.Idle[model.Untraced.String()])
	return parts
}

func compress(b []byte) []byte {
	var compressed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&compressed, 4) // higher levels take much longer, and gain little
	_, _ = z.Write(b)
	_ = z.Close()
	return compressed.Bytes()
}

// render executes a template, with the style sheet and the given scripts added to its values.
func render(w io.Writer, name string, scripts []string, values map[string]any) error {
	// A frame inherits the policy of the page around it, so every page allows the report's script.
	values["Style"], values["Script"], values["Hashes"] = template.CSS(read("page.css")), template.JS(joined(scripts)), []string{hashOf(scripts), hashOf(reportScripts)}
	return template.Must(template.New("").Funcs(template.FuncMap{"printable": display.Printable}).ParseFS(files, "*.html")).ExecuteTemplate(w, name, values)
}

func read(name string) string {
	content, _ := files.ReadFile(name)
	return string(content)
}

func joined(scripts []string) string {
	script := `"use strict";` + "\n"
	for _, name := range scripts {
		script += read(name)
	}
	return script
}

func hashOf(scripts []string) string {
	hash := sha256.Sum256([]byte(joined(scripts)))
	return base64.StdEncoding.EncodeToString(hash[:])
}
