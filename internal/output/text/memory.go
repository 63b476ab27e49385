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

const missedAllocations = "Some allocations were not seen, because capture was off or records were lost, so the figures with \"at least\" are lower bounds."

func bytesOf(n int64, atLeast bool) string { return onlyIf(atLeast, "at least ") + display.Bytes(n) }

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
	if o.Tensors == 0 && len(o.Holders) > 0 && strings.HasSuffix(model.SiteOf(o.Holders[0].Stack).File, ".py") {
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

func pathsOfHolders(holders []analysis.Holder) *display.Paths {
	paths := new(display.Paths)
	for _, h := range holders {
		if h.Stack != nil {
			paths.Add(model.SiteOf(h.Stack).File)
		}
	}
	return paths
}

func describeHolder(h *analysis.Holder, paths *display.Paths, source *sources) string {
	text := "(no line is known)"
	if h.Stack != nil {
		site := model.SiteOf(h.Stack)
		text = analysis.DescribeSite(site, false, paths, source.line(site))
	}
	if h.Through != "" {
		text += ", through " + display.Label(h.Through)
	}
	return text + onlyIf(h.Range != "", `, in "`+display.Label(h.Range)+`"`)
}

// unexplained lists what a process may hold on a GPU beyond its account.
func unexplained(p *model.Process, device uint32, missed, mixed bool) string {
	parts := []string{"its context", "its loaded code"}
	for _, a := range p.Accounts {
		if a.Store == model.OnDevice && a.Device == device {
			parts = append(parts, onlyIf(a.UsesPools, "what its pools keep for reuse"), onlyIf(a.UsesGraphs, "what its graphs allocate"))
		}
		parts = append(parts, onlyIf(a.Store == model.Managed, "managed memory"))
	}
	parts = append(parts, onlyIf(missed, "allocations that were not seen"), onlyIf(mixed, "any other process"))
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

func describeBalance(b *analysis.Balance, p *model.Process, device uint32, missed bool) string {
	text := fmt.Sprintf("Of the GPU's %s, %s was free. The process had allocated %s, and %s more went to %s.",
		display.Bytes(b.Total), display.Bytes(b.Free), bytesOf(b.Allocated, missed), display.Bytes(b.Unexplained), unexplained(p, device, missed, b.Others == nil))
	if b.Others == nil || *b.Others == 0 {
		return text
	}
	if len(b.Users) == 0 {
		return text + fmt.Sprintf(" The other %s was the driver's, or a hidden process's.", display.Bytes(*b.Others))
	}
	var users []string
	for _, u := range b.Users[:min(len(b.Users), 3)] {
		users = append(users, fmt.Sprint("pid ", u.PID)+onlyIf(u.Traced, " of this run")+onlyIf(u.Bytes >= 0, " with "+display.Bytes(u.Bytes)))
	}
	return text + fmt.Sprintf(" Other processes held %s: %s%s.", display.Bytes(*b.Others), strings.Join(users, ", "), onlyIf(len(b.Users) > 3, ", and more"))
}

// describePeaks returns a printable sentence on the largest account of each store, or "" if there is none.
func describePeaks(m *analysis.Memory) string {
	var parts []string
	for store := range model.Stores {
		a := m.Largest(store)
		// Frameworks pin a few bytes for each value that they read back.
		if a == nil || store == model.Pinned && a.Peak < 1<<20 {
			continue
		}
		text := bytesOf(a.Peak, a.AtLeast) + [model.Stores]string{" on " + a.Of.Name(), " in tensors", " pinned", " managed"}[store]
		if store == model.OnDevice && slices.ContainsFunc(m.Accounts, func(other analysis.Account) bool { return other.Of.Process != a.Of.Process }) {
			text += " in " + display.Printable(a.Process)
		}
		if store == model.OnDevice && a.StepPeak > 0 && display.Bytes(a.StepPeak) != display.Bytes(a.Peak) {
			text += " (" + display.Bytes(a.StepPeak) + " in steady steps)"
		}
		parts = append(parts, text)
	}
	return onlyIf(len(parts) > 0, "Peak memory: "+strings.Join(parts, ", ")+".")
}

// MemoryNotes says, in printable sentences, how much memory was held and how that compares with the driver's figures.
func (r *Report) MemoryNotes() (lines []string) {
	if len(r.Accounts) == 0 {
		return nil
	}
	lines = append(lines, describePeaks(&r.Memory))
	a := r.Largest(model.OnDevice)
	if a != nil && a.Driver != nil {
		lines = append(lines, fmt.Sprintf("NVML measured %s %s into the run. %s", a.Of.Name(), display.Duration(a.Driver.At), describeBalance(a.Driver, a.Of.Process, a.Of.Device, a.AtLeast)))
	}
	if slices.ContainsFunc(r.Accounts, func(a analysis.Account) bool { return a.AtLeast }) {
		lines = append(lines, missedAllocations)
	}
	return lines
}

func (r *Report) memoryTables(most int, source *sources) []Table {
	tables := []Table{tableOf("Memory, in the whole run", "peak, in steady steps, allocations, frees, memory", r.Accounts, most, func(a *analysis.Account) []string {
		inSteps := cmp.Or(onlyIf(a.StepPeak > 0, bytesOf(a.StepPeak, a.AtLeast)), "-")
		return []string{bytesOf(a.Peak, a.AtLeast), inSteps, display.Count(a.Allocations), display.Count(a.Frees), a.Of.Name() + ", " + a.Process}
	})}
	for store := range model.Stores {
		a := r.Largest(store)
		if a == nil || !slices.ContainsFunc(a.Holders, func(h analysis.Holder) bool { return h.Stack != nil || h.Range != "" }) {
			continue
		}
		paths := pathsOfHolders(a.Holders)
		tables = append(tables, tableOf("Held at the peak: "+a.Of.Name(), "size, share, allocations, made by", a.Holders, 1+(most-1)/2, func(h *analysis.Holder) []string {
			return []string{display.Bytes(h.Bytes), display.Share(h.Bytes, a.Peak), display.Count(uint64(h.Count)), describeHolder(h, paths, source)}
		}))
	}
	return tables
}

func (s *Summary) outOfMemory(line printer, m *analysis.Memory) {
	for _, text := range describeDeaths(m, newSources(s.Run.Start)) {
		line("%s", text)
	}
}
