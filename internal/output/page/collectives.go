package page

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A collectiveRow identifies a row in the report's table of collectives.
type collectiveRow struct {
	operation string
	bytes     uint64
}

func collectiveRowOf(l *model.Launch, w *model.Work) collectiveRow {
	c := l.CollectiveOf(w)
	if c == nil {
		return collectiveRow{}
	}
	_, bytes := c.Total()
	return collectiveRow{c.Name(), bytes}
}

// collectiveSet returns the kernels that a row of the table of collectives counts.
func (t *Timeline) collectiveSet(row *analysis.Collective) *rowSet {
	set := &rowSet{Name: row.Operation + " of " + display.Bytes(int64(row.Bytes)), Scope: inSteadySteps}
	for i := range t.styles.list {
		if t.styles.list[i].collective == (collectiveRow{row.Operation, row.Bytes}) {
			set.Styles = append(set.Styles, int32(i))
		}
	}
	return set
}

// collectiveNote words the collective that w carries out, if any.
func collectiveNote(l *model.Launch, w *model.Work) string {
	c := l.CollectiveOf(w)
	if c == nil {
		return ""
	}
	calls, bytes := c.Total()
	note := fmt.Sprintf("Collective: %s of communicator %s", c, c.Communicator)
	if c.Communicator.Size > 0 {
		note += ", which has " + display.Counted(uint64(c.Communicator.Size), "rank")
	}
	if l.Replay > 0 {
		note += ", in replay " + display.Count(l.Replay)
	}
	if calls > 1 {
		note += ", grouped with " + display.Counted(calls-1, "more call")
	}
	return note + "; " + display.Bytes(int64(bytes)) + "."
}

// communicationNote words a step's collectives, if it has any.
func communicationNote(s *model.Stretch) string {
	if s.Collectives.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%s took %s, of which other work did not hide %s. The process's own work took %s.",
		display.Counted(s.Collectives.Count, "collective"), display.Duration(s.Collectives.Time), display.Duration(s.Exposed), display.Duration(s.Own()))
}
