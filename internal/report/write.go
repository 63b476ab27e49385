package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/internal/display"
)

const lineWidth = 110

// WriteText writes the report for a terminal, with at most that many rows in each table.
func (r *Report) WriteText(w io.Writer, most int) error {
	var b strings.Builder
	fmt.Fprintln(&b, strings.Join(append(r.Failed(), r.Overview()...), "\n"))
	for _, t := range r.Tables(most) {
		writeTable(&b, t)
	}
	fmt.Fprintln(&b, "\nFindings")
	for i, f := range r.Findings {
		fmt.Fprintf(&b, "  %d. %s. At stake: %s.\n%s%s", i+1, f.Title, display.Duration(f.Stake), wrap(display.Printable(f.Evidence)), wrap(f.Advice))
	}
	if len(r.Findings) == 0 {
		fmt.Fprintln(&b, "  None.")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func writeTable(b *strings.Builder, t Table) {
	fmt.Fprintf(b, "\n%s\n", t.Title)
	rows, last := append([][]string{t.Columns}, t.Rows...), len(t.Columns)-1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		for i, width := range widths {
			fmt.Fprintf(b, "  %*s", width, row[i])
		}
		fmt.Fprintf(b, "  %s\n", display.Cut(row[last], lineWidth))
	}
	if t.Omitted > 0 {
		fmt.Fprintf(b, "  ... and %s more; --top sets how many are shown\n", display.Count(uint64(t.Omitted)))
	}
}

func wrap(text string) string {
	const indent = "    "
	wrapped, line := "", indent
	for word := range strings.SplitSeq(text, " ") {
		if line != indent && len(line)+len(word) >= lineWidth {
			wrapped, line = wrapped+line+"\n", indent
		}
		line += " " + word
	}
	return wrapped + line + "\n"
}

// WriteJSON writes a [Report] or a [Diff].
func WriteJSON(w io.Writer, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err == nil {
		_, err = w.Write(append(display.JSON(text), '\n'))
	}
	return err
}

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
		rows []Row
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
	if bare := strings.TrimSpace(text); bare != "" && strings.ContainsRune("=+-@", rune(bare[0])) {
		return "'" + text
	}
	return text
}
