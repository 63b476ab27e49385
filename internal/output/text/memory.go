package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

const missedAllocations = "Some allocations were not seen, because capture was off or records were lost, so the figures with \"at least\" are lower bounds."

const poolOfJAX = "The peak on the GPU is the size of JAX's pool. CUDA sees neither how much of it arrays use, nor when it is full."

func bytesOf(n int64, atLeast bool) string { return onlyIf(atLeast, "at least ") + display.Bytes(n) }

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
	text := fmt.Sprintf("Of the GPU's %s, %s was free. The process had allocated %s. No allocation explains a further %s, which includes %s.",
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

// isTrifle reports whether an account is too small to mention. Frameworks pin a few bytes for each value that they read back.
func isTrifle(a *analysis.Account) bool { return a.Of.Store == model.Pinned && a.Peak < 1<<20 }

// describePeaks says, in printable lines, what the largest account of each store held.
func describePeaks(m *analysis.Memory) (lines []string) {
	var parts []string
	for store := range model.Stores {
		a := m.Largest(store)
		if a == nil || isTrifle(a) {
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
		if a.IsPoolOfJAX() {
			lines = append(lines, poolOfJAX)
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return slices.Insert(lines, 0, "Peak memory: "+strings.Join(parts, ", ")+".")
}

// peaks is like describePeaks, and says what "at least" means.
func (r *Report) peaks() []string {
	lines := describePeaks(&r.Memory)
	if slices.ContainsFunc(r.Accounts, func(a analysis.Account) bool { return a.AtLeast }) {
		lines = append(lines, missedAllocations)
	}
	return lines
}

// comparison compares the largest account on a GPU with NVML's figures. A death has its own comparison, of its own moment.
func (r *Report) comparison() []string {
	a := r.Largest(model.OnDevice)
	if a == nil || a.Driver == nil || slices.ContainsFunc(r.Deaths, func(o analysis.OutOfMemory) bool { return o.Driver != nil }) {
		return nil
	}
	return []string{fmt.Sprintf("NVML measured %s %s into the run. %s", a.Of.Name(), display.Duration(a.Driver.At), describeBalance(a.Driver, a.Of.Process, a.Of.Device, a.AtLeast))}
}

// MemoryNotes says, in printable sentences, how much memory was held and how that compares with the driver's figures.
func (r *Report) MemoryNotes() []string { return append(r.peaks(), r.comparison()...) }

func (r *Report) memoryTables(most int, source *sources) []Table {
	tables := []Table{tableOf("Memory, in the whole run", "peak, in steady steps, allocations, frees, memory", r.Accounts, most, func(a *analysis.Account) []string {
		inSteps := cmp.Or(onlyIf(a.StepPeak > 0, bytesOf(a.StepPeak, a.AtLeast)), "-")
		return []string{bytesOf(a.Peak, a.AtLeast), inSteps, display.Count(a.Allocations), display.Count(a.Frees), a.Of.Name() + ", " + a.Process}
	})}
	tables[0].Notes = r.comparison()
	for store := range model.Stores {
		a := r.Largest(store)
		if a == nil || isTrifle(a) || !slices.ContainsFunc(a.Holders, func(h analysis.Holder) bool { return h.Stack != nil || h.Range != "" }) {
			continue
		}
		paths := pathsOfHolders(a.Holders)
		tables = append(tables, tableOf("Held at the peak: "+a.Of.Name(), "size, share, allocations, made by", a.Holders, 1+(most-1)/2, func(h *analysis.Holder) []string {
			return []string{display.Bytes(h.Bytes), display.Share(h.Bytes, a.Peak), display.Count(uint64(h.Count)), describeHolder(h, paths, source)}
		}))
	}
	return tables
}

// writeMemory writes the accounts and their holders. The figures have the names that they have in JSON.
func (r *Report) writeMemory(out csvWriter) {
	for _, a := range r.Accounts {
		name := a.Of.Name() + ", " + a.Process
		out.row("memory", name, "peak_bytes", csvRow{columnValue: a.Peak, columnStart: a.PeakAt})
		if a.StepPeak > 0 {
			out.row("memory", name, "step_peak_bytes", csvRow{columnValue: a.StepPeak})
		}
		out.row("memory", name, "allocations", csvRow{columnValue: a.Allocations})
		out.row("memory", name, "frees", csvRow{columnValue: a.Frees})
		out.row("memory", name, "at_least", csvRow{columnValue: a.AtLeast})
		for _, h := range a.Holders {
			out.row("memory_holder", name, h.Site+onlyIf(h.Through != "", " through "+h.Through), csvRow{columnCount: h.Count, columnValue: h.Bytes})
		}
	}
}
