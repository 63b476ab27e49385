package text

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// WriteCSV writes every table as rows of one, told apart by the first column.
func (r *Report) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	_ = out.Write(strings.Fields("table name count total_ns mean_ns p50_ns p90_ns p99_ns max_ns gpu_busy_ns start_ns detail"))
	const numbers = 9
	row := func(table, name, detail string, values map[int]int64) {
		cells := make([]string, numbers)
		for i, v := range values {
			cells[i] = strconv.FormatInt(v, 10)
		}
		_ = out.Write(append(append([]string{table, cell(name)}, cells...), cell(detail)))
	}
	const count, total, start = 0, 1, 8
	for _, t := range []struct {
		name string
		rows []stats.Row
	}{{"kernel", r.Kernels}, {"range", r.Ranges}, {"stall", r.Stalls}} {
		for _, x := range t.rows {
			row(t.name, x.Name, "", map[int]int64{count: int64(x.Count), total: x.Total, 2: x.Mean, 3: x.P50, 4: x.P90, 5: x.P99, 6: x.Max, 7: x.Busy})
		}
	}
	for _, d := range r.Devices {
		for i, ns := range []int64{d.Compute, d.Communication, d.Copy, d.Idle} {
			row("device", d.Name, []string{"compute", "communication", "copy", "idle"}[i], map[int]int64{total: ns})
		}
	}
	for _, g := range r.Gaps {
		row("gap", g.Device, r.describe(&g), map[int]int64{total: g.Duration, start: g.Start})
	}
	for _, f := range r.Failures {
		row("failure", f.Error, "", map[int]int64{count: int64(f.Count)})
	}
	for _, f := range r.Findings {
		row("finding", f.Kind, f.Evidence, map[int]int64{total: f.Stake})
	}
	for _, text := range append(r.Failed(), r.Warnings...) {
		row("warning", "", text, nil)
	}
	out.Flush()
	return out.Error()
}

// cell keeps a spreadsheet from taking text for a formula.
func cell(text string) string {
	text = display.Printable(text)
	bare := strings.TrimSpace(text)
	if bare != "" && strings.ContainsRune("=+-@", rune(bare[0])) {
		return "'" + text
	}
	return text
}
