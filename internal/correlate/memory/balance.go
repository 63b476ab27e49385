package memory

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A reading is not taken at one instant, and it may arrive before the process's events of that time. So it waits, and
// is compared with the account only if the process has allocated and freed nothing within quiet of it.
const quiet = int64(20 * time.Millisecond)

type reading struct {
	*event.Reading
	process uint32
}

// Read takes the driver's figures for a GPU, and keeps e. process is the number that events have for the Book's process.
func (b *Book) Read(e *event.Reading, process uint32) {
	if e.MemoryUsed < 0 || e.MemoryTotal-e.MemoryReserved < e.MemoryUsed || b.disturbed > e.Time-quiet {
		return
	}
	for _, a := range b.accounts {
		device, _ := b.process.Device(a.Device)
		if a.Store == model.OnDevice && device.UUID == e.UUID {
			a.pending = &reading{e, process}
		}
	}
}

// AwaitsQuiet reports whether [Book.Advance] has anything to do.
func (b *Book) AwaitsQuiet() bool {
	return slices.ContainsFunc(b.accounts, func(a *account) bool { return a.pending != nil })
}

// Disturb says that the process was allocating or freeing memory between two times.
func (b *Book) Disturb(from, to int64) {
	b.Advance(from)
	b.disturbed = max(b.disturbed, to)
	for _, a := range b.accounts {
		if a.pending != nil && a.pending.Time-quiet < to {
			a.pending = nil
		}
	}
}

// Advance says that the Book has been told of everything before now.
func (b *Book) Advance(now int64) {
	for _, a := range b.accounts {
		if a.pending != nil && a.pending.Time+quiet < now {
			b.settle(a)
		}
	}
}

func (b *Book) settle(a *account) {
	r := a.pending
	a.pending = nil
	total := r.MemoryTotal - r.MemoryReserved // as CUDA counts it
	next := &model.Balance{At: r.Time, Total: total, Free: total - r.MemoryUsed, Held: a.Bytes, Rest: r.MemoryUsed - a.Bytes, Mixed: true}
	if next.Rest <= 0 { // the process is ending, and the driver has taken its memory back
		return
	}
	for _, u := range r.Users {
		if u.Process != r.process {
			next.Users = append(next.Users, u)
		} else if u.Memory > a.Bytes {
			next.Rest, next.Mixed = min(u.Memory-a.Bytes, next.Rest), false
		}
	}
	next.Others = r.MemoryUsed - next.Held - next.Rest
	if next.Mixed { // any of them may be this process
		next.Users = nil
	}
	slices.SortStableFunc(next.Users, func(a, b event.User) int { return cmp.Compare(b.Memory, a.Memory) })
	if a.latest != nil && a.latest.Held == next.Held && !a.latest.Mixed && next.Mixed {
		return // likewise
	}
	a.latest = next
	if a.Balance == nil || next.Held > a.Balance.Held || next.Held == a.Balance.Held && (next.Rest > a.Balance.Rest || a.Balance.Mixed && !next.Mixed) {
		a.Balance = next
	}
	b.refusal.measured(a, next)
}
