package text

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
)

// WriteDiff writes what changed, in tables of at most that many rows.
func WriteDiff(w io.Writer, d *analysis.Diff, most int) error {
	var b strings.Builder
	columns := []string{"at stake", "A", "B", "change", "spread", "calls", "verdict", "name"}
	tables := []*Table{{Title: "Kernels and copies", Columns: columns}, {Title: "Ranges", Columns: columns}}
	var unchanged, doubtful uint64
	for _, c := range d.Changes {
		t := tables[0]
		if strings.HasPrefix(c.Kind, "range") {
			t = tables[1]
		}
		switch {
		case c.Verdict == analysis.Same && c.CountA == c.CountB:
			unchanged++
		case c.Verdict == analysis.TooFewCalls && c.CountA == c.CountB:
			doubtful++
		case len(t.Rows) >= most && !c.Fails:
			t.Omitted++
		default:
			t.Rows = append(t.Rows, changeCells(&c))
		}
	}
	for _, t := range tables {
		if len(t.Rows) > 0 {
			writeTable(&b, *t)
		}
	}
	if b.Len() == 0 {
		b.WriteString("Nothing changed by more than its spread.\n")
	}
	fmt.Fprintf(&b, "\nWithin their spread: %s. Called too few times to tell: %s.\n", display.Count(unchanged), display.Count(doubtful))
	_, err := io.WriteString(w, strings.TrimLeft(b.String(), "\n"))
	return err
}

func changeCells(c *analysis.Change) []string {
	a, b, change, spread := display.Duration(c.A), display.Duration(c.B), fmt.Sprintf("%+.1f%%", c.Percent), fmt.Sprintf("±%.1f%%", c.Spread)
	switch c.Verdict {
	case analysis.Added:
		a, change, spread = "-", "-", "-"
	case analysis.Removed:
		b, change, spread = "-", "-", "-"
	case analysis.Incomplete:
		a, b, change, spread = "-", "-", "-", "-"
	}
	calls, stake, verdict := display.Count(c.CountA), display.Duration(c.Stake), c.Verdict
	if c.CountA != c.CountB {
		calls += " → " + display.Count(c.CountB)
	}
	if c.Stake > 0 {
		stake = "+" + stake
	} else if c.Verdict == analysis.Incomplete {
		stake = "-"
	}
	if c.Fails {
		verdict = "FAILS"
	}
	return []string{stake, a, b, change, spread, calls, verdict, ChangeLabel(c)}
}

// ChangeLabel names what changed, printably.
func ChangeLabel(c *analysis.Change) string {
	if c.Kind == "range on GPU" {
		return display.Printable(c.Name) + " (GPU busy)"
	}
	return display.Printable(c.Name)
}
