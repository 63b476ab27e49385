package page

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file finds the items that each row of the report's tables counts.

// A table is a kind of table in the report.
type table uint8

const (
	noTable table = iota
	workTable
	rangeTable
	stallTable
	failureTable
)

// A scope is the part of the run that a table covers. The page shows its text.
type scope string

const (
	wholeRun      scope = ""
	inSteadySteps scope = "in steady steps"
	outsideSteps  scope = "outside the steady steps"
)

func (s scope) holds(steady bool) bool { return s == wholeRun || steady == (s == inSteadySteps) }

// A rowSet is the items that one row counts: those in its scope that have one of its styles.
type rowSet struct {
	Name     string  `json:"name"`
	Scope    scope   `json:"scope"`
	Styles   []int32 `json:"styles"`
	Measured uint64  `json:"measured"` // how many items the whole run has

	max     int64 // as the report gives it
	longest link  // to the item that took that long, or else to the longest
	length  int64 // of that item
}

func (row *rowSet) consider(id itemID, it *item, steady bool) {
	length, inScope := it.end-it.start, row.Scope.holds(steady)
	if inScope {
		row.Measured++
	}
	exact := row.max > 0 && length == row.max
	if inScope && (exact || length >= row.length && (row.max == 0 || row.length != row.max)) {
		row.length = length
		row.longest.pointAt(id, it)
	}
}

// A rowKey identifies a row within its table.
type rowKey struct{ name, arguments string }

// A rowIndex holds the rows of one table.
type rowIndex map[rowKey]*rowSet

func (index rowIndex) find(key *styleKey) *rowSet {
	if key.table == failureTable {
		return index[rowKey{name: key.Row}]
	}
	return cmp.Or(index[rowKey{key.Name, naming.TemplateArguments(key.Name, key.Full)}], index[rowKey{name: key.Name}], index[rowKey{name: key.Pattern}])
}

// figuresOf identifies a row in a table that has copies of another table's rows.
func figuresOf(row *stats.Row) any { return [...]any{row.Name, row.Kind, row.Count, row.Total} }

// rowSets returns the set of each row of the report, by the pointer that [text.Table.Of] has and by [figuresOf].
// It also gives each style its row's name.
func (t *Timeline) rowSets(r *text.Report) map[any]*rowSet {
	sets := map[any]*rowSet{}
	type indexKey struct {
		table table
		scope scope
	}
	indexes := map[indexKey]rowIndex{}
	add := func(of any, where indexKey, row *stats.Row) {
		if indexes[where] == nil {
			indexes[where] = rowIndex{}
		}
		sets[of] = &rowSet{Name: shown(row.Name), Scope: where.scope, max: row.Max}
		sets[figuresOf(row)] = sets[of]
		indexes[where][rowKey{cmp.Or(row.Kernel, row.Name), row.Arguments}] = sets[of]
	}
	steady := cmp.Or(r.Steady, new(analysis.Steady))
	for _, kind := range []struct {
		table   table
		whole   []stats.Row
		steady  []analysis.StepRow
		outside []analysis.OutsideRow
	}{
		{workTable, r.Kernels, steady.Kernels, steady.Outside.Kernels},
		{rangeTable, r.Ranges, steady.Ranges, steady.Outside.Ranges},
		{stallTable, r.Stalls, steady.Stalls, steady.Outside.Stalls},
	} {
		for i := range kind.whole {
			add(&kind.whole[i], indexKey{kind.table, wholeRun}, &kind.whole[i])
		}
		for i := range kind.steady {
			add(&kind.steady[i], indexKey{kind.table, inSteadySteps}, &kind.steady[i].Row)
		}
		for i, o := range kind.outside {
			add(&kind.outside[i], indexKey{kind.table, outsideSteps}, &stats.Row{Name: o.Name, Kernel: o.Kernel, Arguments: o.Arguments})
		}
	}
	for i, f := range r.Failures {
		add(&r.Failures[i], indexKey{failureTable, wholeRun}, &stats.Row{Name: f.Error})
	}
	for i := range t.styles.list {
		key, name := &t.styles.list[i], ""
		if key.table == noTable {
			continue
		}
		for _, scope := range []scope{inSteadySteps, wholeRun, outsideSteps} {
			row := indexes[indexKey{key.table, scope}].find(key)
			if row != nil {
				row.Styles, name = append(row.Styles, int32(i)), cmp.Or(name, row.Name)
			}
		}
		key.Row = cmp.Or(name, key.Name)
	}
	return sets
}

// codeSet returns the items whose site is a row's line, or is in its function.
func (t *Timeline) codeSet(row *analysis.LineRow, name string, isFunction bool) *rowSet {
	keyOf := model.Site.LineKey
	if isFunction {
		keyOf = func(s model.Site) model.Site {
			s.Line = 0
			return s
		}
	}
	set := &rowSet{Name: name}
	if row.PerStep != nil {
		set.Scope = inSteadySteps
	}
	for i := range t.styles.list {
		key := &t.styles.list[i]
		if key.site.Known() && key.after == row.After && keyOf(key.site) == keyOf(row.Of) {
			set.Styles = append(set.Styles, int32(i))
		}
	}
	return set
}

// A tableView is a table with the links of its cells.
type tableView struct {
	text.Table
	Cells [][]cell
}

type cell struct {
	Text string
	Link *link
}

func viewOf(table text.Table) tableView {
	view := tableView{Table: table}
	for _, texts := range table.Rows {
		cells := make([]cell, len(texts))
		for i, text := range texts {
			cells[i].Text = text
		}
		view.Cells = append(view.Cells, cells)
	}
	return view
}

// linkRow returns a link that marks a set's items.
func (g *guide) linkRow(set *rowSet) *link {
	if set.longest.row == 0 {
		g.rows, g.links = append(g.rows, set), append(g.links, &set.longest)
		set.longest.row = len(g.rows)
	}
	return &link{row: set.longest.row, set: set}
}

// linkTables links each row's name to all that the row counts, and its maximum to that very item.
func (g *guide) linkTables(r *text.Report) (views []tableView) {
	sets := g.rowSets(r)
	for _, table := range r.Tables(tableRows) {
		view, last := viewOf(table), len(table.Columns)-1
		for i, cells := range view.Cells {
			set := sets[table.Of[i]]
			switch of := table.Of[i].(type) {
			case *stats.Row:
				set = cmp.Or(set, sets[figuresOf(of)])
			case *analysis.LineRow:
				set = g.codeSet(of, cells[last].Text, table.Columns[last] == "function")
			case *analysis.Collective:
				set = g.collectiveSet(of)
			case *analysis.Account:
				cells[last].Link = g.linkPeak(r, of)
			case *analysis.Holder:
				cells[last].Link = g.linkHolder(r, of, cells[last].Text)
			case *analysis.Gap:
				cells[last].Link = g.linkGap(of)
			case *analysis.Loop:
				cells[last].Link = g.linkProcess(of.Process, of.Start, of.End)
			case *analysis.Rank:
				cells[last].Link = g.linkProcess(of.Process, 0, 0)
			case *analysis.Process:
				cells[last].Link = g.linkProcess(of.Name, 0, 0)
			}
			if set != nil {
				cells[last].Link = g.linkRow(set)
				maximum := slices.Index(table.Columns, "max")
				if maximum >= 0 {
					cells[maximum].Link = &set.longest
				}
			}
		}
		views = append(views, view)
	}
	return views
}
