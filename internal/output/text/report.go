package text

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const lineWidth = 110

// A Report is an analysis with a description of its runs. Its JSON is what `gpuspan report --json` prints.
type Report struct {
	Runs     []Run    `json:"runs"`
	Warnings []string `json:"warnings"`
	analysis.Result

	paths *display.Paths // nil until it is needed
}

// NewReport finishes the analysis of the recordings that were replayed into a.
func NewReport(a *analysis.Analysis, recordings *stats.Recordings) *Report {
	r := &Report{Warnings: Warnings(recordings), Result: a.Result(recordings)}
	for _, run := range recordings.Runs {
		r.Runs = append(r.Runs, runOf(run))
	}
	return r
}

// Headline says, in printable lines, how long a step takes and why.
func (r *Report) Headline() []string {
	if r.Scope == nil {
		return describeAnswer(&r.Answer, false)
	}
	return append([]string{describeScope(r.Scope)}, describeAnswer(&r.Answer, true)...)
}

// WriteText writes the report for a terminal, with at most that many rows in each table.
// It alone shows lines of source.
func (r *Report) WriteText(w io.Writer, most int) error {
	var b strings.Builder
	source := newSources(r.Start)
	fmt.Fprintln(&b, strings.Join(slices.Concat(r.failed(source), r.Headline(), r.Overview(), r.peaks()), "\n"))
	fmt.Fprintln(&b, "\nFindings")
	for i, f := range r.Findings {
		fmt.Fprintf(&b, "  %d. %s. At stake: %s.\n", i+1, f.Title, f.Cost())
		b.WriteString(indented("     ", describeCulprits(&f, r.shortPaths(), source)) + wrap("     ", f.Evidence, "Look at "+f.Where()+".", f.Advice))
	}
	if len(r.Findings) == 0 {
		b.WriteString(wrap("  ", cmp.Or(r.Bound, "None.")))
	}
	for _, t := range r.tables(most, source) {
		writeTable(&b, t)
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
	b.WriteString(wrap("  ", t.Notes...))
}

// wrap breaks paragraphs into indented lines.
func wrap(indent string, paragraphs ...string) string {
	var b strings.Builder
	for _, text := range paragraphs {
		line := ""
		for word := range strings.FieldsSeq(display.Printable(text)) {
			if line != "" && len(indent)+utf8.RuneCountInString(line+word) > lineWidth {
				b.WriteString(indent + line[1:] + "\n")
				line = ""
			}
			line += " " + word
		}
		if line != "" {
			b.WriteString(indent + line[1:] + "\n")
		}
	}
	return b.String()
}

// WriteJSON writes a [Report], a [Diff] or any other value, safely for a terminal.
func WriteJSON(w io.Writer, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err == nil {
		_, err = w.Write(append(display.JSON(text), '\n'))
	}
	return err
}
