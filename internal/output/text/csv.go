package text

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// The columns. Those whose names begin with step_ hold figures of one steady step, and no others do.
const (
	csvHeader = "table name count total_ns mean_ns p50_ns p90_ns p99_ns max_ns gpu_busy_ns start_ns detail step_count step_ns step_gpu_busy_ns value"

	columnCount, columnTotal, columnMean, columnP50, columnP90, columnP99, columnMax = 2, 3, 4, 5, 6, 7, 8
	columnBusy, columnStart, columnDetail                                            = 9, 10, 11
	columnStepCount, columnStepTime, columnStepBusy                                  = 12, 13, 14
	columnValue                                                                      = 15
)

// A csvRow holds a row's numbers by their columns.
type csvRow map[int]any

type csvWriter struct{ *csv.Writer }

func (w csvWriter) row(table, name, detail string, numbers csvRow) {
	cells := make([]string, columnValue+1)
	cells[0], cells[1], cells[columnDetail] = table, cell(name), cell(detail)
	for column, n := range numbers {
		cells[column] = fmt.Sprint(n)
	}
	_ = w.Write(cells)
}

// WriteCSV writes every table as rows of one, told apart by the first column.
func (r *Report) WriteCSV(w io.Writer) error {
	out := csvWriter{csv.NewWriter(w)}
	_ = out.Write(strings.Fields(csvHeader))
	for i, rows := range [][]stats.Row{r.Kernels, r.Ranges, r.Stalls} {
		for _, x := range rows {
			detail := ""
			if x.WarmUpOnly {
				detail = "warm-up only"
			}
			out.row(csvTables[i], x.Name, detail, csvRow{
				columnCount: x.Count, columnTotal: x.Total, columnMean: x.Mean,
				columnP50: x.P50, columnP90: x.P90, columnP99: x.P99, columnMax: x.Max, columnBusy: x.Busy,
			})
		}
	}
	for i := range r.Kernels {
		writeFacts(out, "kernel_fact", &r.Kernels[i])
	}
	for _, k := range r.Kinds {
		out.row("kind", k.Kind, "", csvRow{columnCount: k.Count, columnTotal: k.Total})
	}
	for _, d := range r.Devices {
		for i, ns := range []int64{d.Compute, d.Communication, d.Copy, d.Idle} {
			out.row("device", d.Name, []string{"compute", "communication", "copy", "idle"}[i], csvRow{columnTotal: ns})
		}
	}
	for _, g := range r.Gaps {
		out.row("gap", g.Device, r.describe(&g), csvRow{columnTotal: g.Duration, columnStart: g.Start})
	}
	for _, f := range r.Failures {
		out.row("failure", f.Error, f.Site, csvRow{columnCount: f.Count})
	}
	for _, f := range r.Findings {
		out.row("finding", f.Kind, f.Evidence, csvRow{columnTotal: f.Stake, columnStart: f.At, columnStepTime: f.PerStep})
		if f.BytesPerStep+f.BytesPerSecond > 0 {
			key := cmp.Or(onlyIf(f.BytesPerStep > 0, "bytes_per_step"), "bytes_per_second")
			out.row("finding_bytes", f.Kind, key, csvRow{columnValue: f.BytesPerStep + f.BytesPerSecond})
		}
		for _, c := range f.Culprits() {
			out.row("finding_site", f.Kind, onlyIf(c.After, "after ")+c.Site, csvRow{columnTotal: c.SiteStake, columnStepTime: c.SitePerStep})
		}
	}
	writeCode(out, "", &r.Code)
	r.writeSteps(out)
	r.writeRanks(out)
	r.writeCounters(out)
	r.writeMemory(out)
	for _, text := range append(r.Failed(), r.Warnings...) {
		out.row("warning", "", text, nil)
	}
	out.Flush()
	return out.Error()
}

var csvTables = []string{"kernel", "range", "stall"}

func (r *Report) writeSteps(out csvWriter) {
	for _, l := range r.Steps {
		if !l.Main {
			continue
		}
		out.row("step", l.Process, "mean", csvRow{columnCount: l.Count, columnStart: l.Start, columnStepTime: l.Mean, columnStepBusy: l.Busy})
		out.row("step", l.Process, "p50", csvRow{columnStepTime: l.P50})
		out.row("step", l.Process, "p99", csvRow{columnStepTime: l.P99})
		out.row("warmup", l.Process, "", csvRow{columnCount: l.WarmUpCount, columnTotal: l.WarmUp})
		for cause := range model.Causes {
			out.row("step_idle", l.Process, cause.String(), csvRow{columnStepTime: l.Idle[cause.String()]})
		}
	}
	if r.Steady == nil {
		return
	}
	for i, rows := range [][]analysis.StepRow{r.Steady.Kernels, r.Steady.Ranges, r.Steady.Stalls} {
		for _, x := range rows {
			count := strconv.FormatFloat(x.CountPerStep, 'f', -1, 64)
			out.row("step_"+csvTables[i], x.Name, "", csvRow{columnStepCount: count, columnStepTime: x.PerStep, columnStepBusy: x.BusyPerStep})
		}
	}
	for i := range r.Steady.Kernels {
		writeFacts(out, "step_kernel_fact", &r.Steady.Kernels[i].Row)
	}
	for _, k := range r.Steady.Kinds {
		out.row("step_kind", k.Kind, "", csvRow{columnStepTime: k.PerStep})
	}
	writeCode(out, "step_", &r.Steady.Code)
	for _, g := range r.Steady.Gaps {
		out.row("step_gap", g.Device, g.Cause+": "+r.describe(&g), csvRow{columnTotal: g.Duration, columnStart: g.Start})
	}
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
