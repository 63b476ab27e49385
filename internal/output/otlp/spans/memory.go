package spans

import (
	"fmt"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const maxHolders = 5

func stepMemory(a exporter.Attributes, s *model.Stretch) exporter.Attributes {
	if s.PeakMemory > 0 {
		a = a.Int("gpuspan.memory.peak", s.PeakMemory)
	}
	if s.PeakTensors > 0 {
		a = a.Int("gpuspan.memory.tensors.peak", s.PeakTensors)
	}
	return a
}

// processMemory adds a process's peaks to its span. If it ran out of memory, that replaces the span's error.
func processMemory(a exporter.Attributes, p *model.Process, failure string) (exporter.Attributes, string) {
	var peaks [model.Stores]int64
	incomplete := false
	for _, account := range p.Accounts {
		peaks[account.Store], incomplete = max(peaks[account.Store], account.Peak), incomplete || account.Incomplete
	}
	a = stepMemory(a, &model.Stretch{PeakMemory: peaks[model.OnDevice], PeakTensors: peaks[model.InTensors]})
	a = flag(a, "gpuspan.memory.incomplete", incomplete)
	if len(p.OutOfMemory) == 0 {
		return a, failure
	}
	o := p.OutOfMemory[0]
	text := naming.OutOfMemory + ": " + o.Process.String() + " " + o.Request()
	a = a.Int("gpuspan.oom.asked", o.Asked).Int("gpuspan.oom.allocated", o.Held)
	a = optional(a, "gpuspan.oom.site", model.SiteOf(o.Stack).String())
	b := o.Balance
	if b != nil {
		text += fmt.Sprintf(", with %s of %s free", display.Bytes(b.Free), display.Bytes(b.Total))
		a = a.Int("gpuspan.oom.total", b.Total).Int("gpuspan.oom.free", b.Free).Int("gpuspan.oom.unexplained", b.Rest)
	}
	if b != nil && !b.Mixed {
		a = a.Int("gpuspan.oom.other_processes", b.Others)
	}
	a = optional(optional(a, "gpuspan.oom.holders", listHolders(o.Holders)), "gpuspan.oom.tensors", listHolders(o.ByTensors))
	return a, text
}

// listHolders gives a line of text to each of the largest holders.
func listHolders(holders []model.Holding) (text string) {
	for _, h := range holders[:min(len(holders), maxHolders)] {
		site := model.SiteOf(h.Stack)
		if text != "" {
			text += "\n"
		}
		text += display.Bytes(h.Bytes)
		if site.Known() {
			text += " at " + display.Cut(site.String(), 256)
		}
		if h.Library != "" {
			text += " through " + display.Label(h.Library)
		}
	}
	return text
}
