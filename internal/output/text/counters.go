package text

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
)

// counterTables says what bounds the steps and the top kernels, if the GPUs were measured.
func (r *Report) counterTables(most int) []Table {
	c := r.Counters
	if c == nil {
		return nil
	}
	note := onlyIf(c.Shared, " (other processes' work is included)")
	return []Table{stepUseTable("What bounds a steady step"+note, c.Steps, most), r.kernelUseTable("What bounds the top kernels"+note, most)}
}

func percent(mark string, share float64) string { return fmt.Sprintf("%s%.0f%%", mark, 100*share) }

const useColumns = "bound by, of peak, SMs active, tensor, issue, DRAM, "

func useCells(mark string, u *analysis.Use) []string {
	ofPeak, issue := "-", "-"
	if u.OfKernels() {
		ofPeak = percent(mark, u.OfPeak)
	}
	if u.SMIssue != nil {
		issue = percent(mark, *u.SMIssue)
	}
	return []string{u.Bound, ofPeak, percent(mark, u.SMActive), percent(mark, u.TensorActive), issue, percent(mark, u.DRAMThroughput)}
}

func stepUseTable(title string, steps []analysis.StepUse, most int) Table {
	hasClock := slices.ContainsFunc(steps, func(s analysis.StepUse) bool { return s.SMClock > 0 })
	hasNVLink := slices.ContainsFunc(steps, func(s analysis.StepUse) bool { return s.NVLinkSent+s.NVLinkReceived >= 1e8 })
	rate := func(bytes int64) string {
		if bytes == 0 { // which it also is if NVML does not tell
			return "-"
		}
		return fmt.Sprintf("%.1f GB/s", float64(bytes)/1e9)
	}
	columns := useColumns + onlyIf(hasClock, "MHz, watts, PCIe, ") + onlyIf(hasNVLink, "NVLink, ") + "process"
	return tableOf(title, columns, steps, most, func(s *analysis.StepUse) []string {
		cells := useCells("", &s.Use)
		if s.SMClock > 0 {
			cells = append(cells, strconv.FormatInt(s.SMClock, 10), strconv.FormatInt(s.Watts, 10), rate(s.PCIeSent+s.PCIeReceived))
		} else if hasClock {
			cells = append(cells, "-", "-", "-")
		}
		if hasNVLink {
			cells = append(cells, rate(s.NVLinkSent+s.NVLinkReceived))
		}
		return append(cells, s.Process)
	})
}

func (r *Report) kernelUseTable(title string, most int) Table {
	kernels := r.Counters.Kernels
	if r.Steady != nil && r.Steady.Count > 0 { // as in the table of the steps' kernels
		kernels = nil
		for _, row := range r.Steady.Kernels {
			i := slices.IndexFunc(r.Counters.Kernels, func(k analysis.KernelUse) bool { return k.Name == row.Name })
			if i >= 0 {
				kernels = append(kernels, r.Counters.Kernels[i])
			}
		}
	}
	return tableOf(title, useColumns+"DRAM a call, name", kernels, most, func(k *analysis.KernelUse) []string {
		mark, moved := onlyIf(k.Estimated, "~"), "-"
		if k.DRAMBytes > 0 {
			moved = mark + display.Bytes(k.DRAMBytes)
		}
		return append(useCells(mark, &k.Use), moved, k.Name)
	})
}

// writeCounters writes a row for each figure of the steps' and the kernels' use of the GPU. They have the names that they have in JSON.
func (r *Report) writeCounters(out csvWriter) {
	if r.Counters == nil {
		return
	}
	write := func(table, name string, u *analysis.Use) {
		share := func(key string, value float64) {
			out.row(table, name, key, csvRow{columnValue: strconv.FormatFloat(value, 'f', -1, 64)})
		}
		out.row(table, name, "bound", csvRow{columnValue: u.Bound})
		share("of_peak", u.OfPeak)
		share("sm_active", u.SMActive)
		share("tensor_active", u.TensorActive)
		share("dram_throughput", u.DRAMThroughput)
		if u.SMIssue != nil {
			share("sm_issue", *u.SMIssue)
		}
	}
	for _, s := range r.Counters.Steps {
		write("step_use", s.Process, &s.Use)
	}
	for _, k := range r.Counters.Kernels {
		write("kernel_use", k.Name, &k.Use)
		out.row("kernel_use", k.Name, "estimated", csvRow{columnValue: strconv.FormatBool(k.Estimated)})
	}
}
