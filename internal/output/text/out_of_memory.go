package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// describeDeaths says, in printable lines, which processes ran out of memory, and who held it when the first one did.
func describeDeaths(m *analysis.Memory, source *sources) (lines []string) {
	if len(m.Deaths) == 0 {
		return nil
	}
	o := &m.Deaths[0]
	paths := pathsOfHolders(slices.Concat(o.Holders, o.ByTensors, []analysis.Holder{{Culprit: o.Culprit}}))
	lines = []string{"OUT OF MEMORY: " + describeRequest(o, paths, source) + "."}
	switch {
	case o.Driver != nil:
		lines = append(lines, describeBalance(o.Driver, o.Of.Process, o.Device, o.AtLeast))
	case o.Held > 0:
		lines = append(lines, "The process had allocated "+bytesOf(o.Held, o.AtLeast)+".")
	}
	byLibrary := libraries(o.Holders)
	if byLibrary != "" {
		lines = append(lines, "Allocated through libraries: "+byLibrary+".")
	}
	holders, heading := o.Holders, "Its allocations came from"
	if o.Tensors > 0 {
		holders, heading = o.ByTensors, fmt.Sprintf("Tensors took %s of its allocations, and came from", bytesOf(o.Tensors, o.AtLeast))
	}
	if len(holders) > 0 {
		lines = append(lines, heading+" these lines:")
	}
	for i := range holders[:min(len(holders), topRows)] {
		lines = append(lines, fmt.Sprintf("%12s  %s", display.Bytes(holders[i].Bytes), describeHolder(&holders[i], paths, source)))
	}
	if len(holders) > topRows {
		lines = append(lines, fmt.Sprintf("%12s  %s", display.Bytes(sumOf(holders[topRows:])), display.Counted(uint64(len(holders)-topRows), "other line")))
	}
	if o.Tensors == 0 && len(o.Holders) > 0 && mayBePyTorch(&o.Holders[0]) {
		lines = append(lines, "Under PyTorch, those lines grew the allocator's pool; --tensors names the lines whose tensors filled it.")
	}
	if o.AtLeast {
		lines = append(lines, missedAllocations)
	}
	for _, other := range m.Deaths[1:min(len(m.Deaths), describedRuns)] {
		lines = append(lines, "Also out of memory: "+describeRequest(&other, paths, source)+".")
	}
	return lines
}

// mayBePyTorch reports whether a holder is Python code, and not another framework's. A call of PyTorch's from the user's own line names no library.
func mayBePyTorch(h *analysis.Holder) bool {
	return strings.HasSuffix(model.SiteOf(h.Stack).File, ".py") && h.Through != "JAX" && h.Through != "CuPy"
}

func describeRequest(o *analysis.OutOfMemory, paths *display.Paths, source *sources) string {
	text := display.Printable(o.Process) + " " + o.Of.Request()
	if o.Range != "" {
		text += `, in "` + display.Label(o.Range) + `"`
	}
	if o.Stack != nil {
		site := model.SiteOf(o.Stack)
		text += ", at " + analysis.DescribeSite(site, false, paths, source.line(site))
	}
	return text
}

// libraries divides some holders' memory by library. It returns "" if none is known.
func libraries(holders []analysis.Holder) string {
	sums := map[string]int64{}
	for _, h := range holders {
		if h.Through != "" {
			sums[h.Through] += h.Bytes
		}
	}
	var parts []string
	names := slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
	for _, name := range names[:min(len(names), topRows)] {
		parts = append(parts, display.Label(name)+" "+display.Bytes(sums[name]))
	}
	return strings.Join(parts, ", ")
}

func sumOf(holders []analysis.Holder) (bytes int64) {
	for _, h := range holders {
		bytes += h.Bytes
	}
	return bytes
}

func (s *Summary) outOfMemory(line printer, m *analysis.Memory) {
	for _, text := range describeDeaths(m, newSources(s.Run.Start)) {
		line("%s", text)
	}
}
