package text

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// This file has the tables of GPU work other than that of its times.

// kindTable is empty if all work is of one kind, or if the names say too little of most of it.
func kindTable(suffix string, kinds []stats.KindRow) Table {
	var whole, other int64
	for _, k := range kinds {
		whole += k.Total
		if k.Kind == naming.Other.String() {
			other = k.Total
		}
	}
	if len(kinds) < 2 || 10*other > 9*whole {
		return Table{}
	}
	return tableOf("Kinds of GPU work"+suffix, "time, share, kind", kinds, len(kinds), func(k *stats.KindRow) []string {
		return []string{display.Duration(cmp.Or(k.PerStep, k.Total)), display.Share(k.Total, whole), k.Kind}
	})
}

// launchTable has a third as many rows as the table of times. It leaves out the columns that no row has a figure for.
func launchTable(rows []stats.Row, most int) Table {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row stats.Row) bool { return row.Launch == nil || row.Launch.Blocks == 0 })
	most = 1 + (most-1)/3
	shown := rows[:min(len(rows), most)]
	hasLocal := slices.ContainsFunc(shown, func(row stats.Row) bool { return row.Launch.LocalMemory > 0 })
	hasOccupancy := slices.ContainsFunc(shown, func(row stats.Row) bool { return row.Launch.BlocksPerSM > 0 })
	columns := "blocks, threads, registers, shared, " + onlyIf(hasLocal, "local, ") + onlyIf(hasOccupancy, "occupancy, limited by, waves, ") + "name"
	return tableOf("Launches of the top kernels", columns, rows, most, func(row *stats.Row) []string {
		l := row.Launch
		cells := []string{display.Count(l.Blocks), display.Count(l.Threads), display.Count(uint64(l.Registers)), bytesOrDash(l.SharedMemory)}
		if hasLocal {
			cells = append(cells, bytesOrDash(l.LocalMemory))
		}
		if l.BlocksPerSM > 0 {
			cells = append(cells, fmt.Sprintf("%.1f%%", 100*l.Occupancy), l.Limit, formatWaves(l.Waves))
		} else if hasOccupancy {
			cells = append(cells, "-", "-", "-")
		}
		return append(cells, row.Name)
	})
}

func bytesOrDash(bytes uint32) string {
	if bytes == 0 {
		return "-"
	}
	return display.Bytes(int64(bytes))
}

func formatWaves(waves float64) string {
	switch {
	case waves < 0.01:
		return "<0.01"
	case waves < 100:
		return fmt.Sprintf("%.2f", waves)
	}
	return display.Count(uint64(waves + 0.5))
}

// copyTable has the bandwidth of each direction of copies. If steps is not 0, the rows cover that many steps.
// It is empty if the copies are so small that their time is all latency.
func copyTable(suffix string, rows []stats.Row, steps uint64, most int) Table {
	const leastBytes = 64 << 10
	rows = slices.DeleteFunc(slices.Clone(rows), func(row stats.Row) bool { return row.Bytes == 0 })
	if !slices.ContainsFunc(rows, func(row stats.Row) bool { return row.Bytes/row.Count >= leastBytes }) {
		return Table{}
	}
	return tableOf("Bandwidth of copies"+suffix, "moved, mean size, bandwidth, name", rows, most, func(row *stats.Row) []string {
		bandwidth := fmt.Sprintf("%.1f GB/s", float64(row.BytesPerSecond)/1e9)
		return []string{display.Bytes(int64(row.Bytes / max(steps, 1))), display.Bytes(int64(row.Bytes / row.Count)), bandwidth, row.Name}
	})
}

// writeFacts writes a row for each of the facts of some GPU work. They have the names that they have in JSON.
func writeFacts(out csvWriter, table string, row *stats.Row) {
	fact := func(key string, value any) { out.row(table, row.Name, key, csvRow{columnValue: value}) }
	decimal := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	fact("kind", row.Kind)
	if row.Bytes > 0 {
		fact("bytes", row.Bytes)
		fact("bytes_per_second", row.BytesPerSecond)
	}
	l := row.Launch
	if l == nil {
		return
	}
	fact("blocks", l.Blocks)
	fact("threads_per_block", l.Threads)
	fact("registers", l.Registers)
	fact("shared_memory", l.SharedMemory)
	if l.LocalMemory > 0 {
		fact("local_memory", l.LocalMemory)
	}
	if l.BlocksPerSM > 0 {
		fact("occupancy", decimal(l.Occupancy))
		fact("occupancy_limit", l.Limit)
		fact("blocks_per_sm", l.BlocksPerSM)
		fact("waves", decimal(l.Waves))
	}
}
