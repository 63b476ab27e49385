// Package page writes a report and its timeline as one HTML file that needs no network.
package page

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"html/template"
	"io"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/output/text"
)

const tableRows = 200

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	styleSheet string
	//go:embed model.js
	modelScript string
	//go:embed canvas.js
	canvasScript string
	//go:embed controls.js
	controlsScript string
)

// data is what model.js reads.
type data struct {
	Styles []style     `json:"styles"`
	Tracks []trackData `json:"tracks"`
	// Items is gzip of five varints for each item, row by row: the time since the previous one in
	// its row ended, its duration, its style, its parent's number from 1, and its amount. Work has
	// a sixth, one more than its launch delay.
	Items []byte `json:"items"`
}

type trackData struct {
	Process string `json:"process"`
	Label   string `json:"label"`
	OnGPU   bool   `json:"onGPU"`
	Rows    []int  `json:"rows"` // how many items each has
}

// Write writes the page, and returns what its timeline leaves out, which the page says too.
func Write(w io.Writer, r *text.Report, t *Timeline) (omissions []string, err error) {
	timeline, overlapping := t.pack(r.Start)
	omit := func(n uint64, which string) {
		if n > 0 {
			omissions = append(omissions, fmt.Sprintf("The timeline "+which+". The tables count %s.", display.Counted(n, "event"), display.Agreeing(n, "it", "them")))
		}
	}
	omit(t.skipped, fmt.Sprintf("leaves out %%s from before %v", t.From))
	omit(t.leftOut, fmt.Sprintf("is full, and leaves out %%s from %.1f s on; --timeline-from shows a later part", float64(t.fullAt-r.Start)/1e9))
	omit(overlapping, fmt.Sprintf("leaves out %%s that would need more than %d rows in one lane", maxRows))
	if t.stepsFullAt != 0 {
		omissions = append(omissions, fmt.Sprintf("The timeline leaves out steps and idle gaps from %.1f s on; --from shows a later part.", float64(t.stepsFullAt-r.Start)/1e9))
	}
	script := `"use strict";` + "\n" + modelScript + canvasScript + controlsScript
	hash := sha256.Sum256([]byte(script))
	page := template.Must(template.New("").Funcs(template.FuncMap{"printable": display.Printable}).Parse(markup))
	return omissions, page.Execute(w, map[string]any{
		"Report": r, "Tables": r.Tables(tableRows), "Omissions": omissions, "Data": timeline,
		"Style": template.CSS(styleSheet), "Script": template.JS(script), "Hash": base64.StdEncoding.EncodeToString(hash[:]),
	})
}

func (t *Timeline) pack(origin int64) (d data, overlapping uint64) {
	t.sortTracks()
	d.Styles, d.Tracks = append([]style{}, t.styles.list...), []trackData{}
	numbers := make([]uint64, len(t.items)) // from 1, in the page's order
	var all [][][]int32
	var count uint64
	for _, k := range t.tracks {
		rows, leftOut := t.rows(k)
		next := trackData{Process: display.Printable(k.process.String()), Label: display.Printable(k.label()), OnGPU: k.onGPU}
		for _, row := range rows {
			next.Rows = append(next.Rows, len(row))
			for _, i := range row {
				count++
				numbers[i] = count
			}
		}
		d.Tracks, all, overlapping = append(d.Tracks, next), append(all, rows), overlapping+leftOut
	}

	var packed []byte
	put := func(n int64) { packed = binary.AppendUvarint(packed, uint64(max(n, 0))) }
	for track, rows := range all {
		for _, row := range rows {
			end := origin
			for _, i := range row {
				it, parent := &t.items[i], uint64(0)
				if it.parent >= 0 {
					parent = numbers[it.parent]
				}
				for _, n := range [...]int64{it.start - end, it.end - it.start, int64(it.style), int64(parent), it.amount} {
					put(n)
				}
				end = max(it.start, end) + it.end - it.start
				if d.Tracks[track].OnGPU && it.launched == 0 {
					put(0)
				} else if d.Tracks[track].OnGPU {
					put(max(it.start-it.launched, 0) + 1)
				}
			}
		}
	}
	var compressed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = z.Write(packed)
	_ = z.Close()
	d.Items = compressed.Bytes()
	return d, overlapping
}
