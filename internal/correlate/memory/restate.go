package memory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxRestated bounds the allocations of each table that are restated. The largest are kept.
const maxRestated = 1 << 14

// Restate returns the event that tells another Book what the process holds now, or nil if there is nothing to tell.
// The event has the header h.
func (b *Book) Restate(h event.Header, now int64) *job.LiveMemory {
	r := restatement{missed: b.missed}
	for _, a := range b.accounts {
		r.missed[a.Store] = r.missed[a.Store] || a.Incomplete
		if a.UsesGraphs {
			r.add(event.Memory{Change: event.MemoryAllocated, Kind: event.GraphMemory, Device: a.Device})
		}
	}
	for _, handle := range slices.Sorted(maps.Keys(b.pools)) {
		r.add(b.pools[handle])
	}
	r.table(b.plain)
	r.virtual(&b.virtual)
	r.table(b.tensors)

	var missed restatement
	for store, kind := range [model.Stores]event.MemoryKind{event.DeviceMemory, event.TensorMemory, event.PinnedMemory, event.ManagedMemory} {
		if r.missed[store] {
			missed.add(event.Memory{Change: event.MemoryMissed, Kind: kind})
		}
	}
	changes := slices.Concat(missed.changes, r.changes)
	if len(changes) == 0 {
		return nil
	}
	for i := range changes {
		changes[i].Header = event.Header{Process: h.Process, Time: now}
	}
	return &job.LiveMemory{Header: h, Changes: changes}
}

type restatement struct {
	changes []job.MemoryChange
	missed  [model.Stores]bool
}

func (r *restatement) add(e event.Memory) { r.changes = append(r.changes, job.MemoryChange{Memory: e}) }

func (r *restatement) allocation(a allocation, address, handle uint64) {
	kind := a.kind
	if a.holder.account.Store == model.Pinned {
		kind = event.PinnedMemory // it may be from a pool on the host
	}
	r.changes = append(r.changes, job.MemoryChange{Range: a.holder.Range, Memory: event.Memory{
		Change: event.MemoryAllocated, Kind: kind, Device: a.holder.account.Device, Context: a.context,
		Address: address, Bytes: uint64(a.bytes), Handle: handle, Stack: a.holder.Stack,
	}})
}

func (r *restatement) table(table map[uint64]allocation) {
	addresses := slices.Sorted(maps.Keys(table))
	if len(addresses) > maxRestated {
		slices.SortStableFunc(addresses, func(a, b uint64) int { return cmp.Compare(table[b].bytes, table[a].bytes) })
	}
	for i, address := range addresses {
		if i < maxRestated {
			r.allocation(table[address], address, 0)
		} else {
			r.missed[table[address].holder.account.Store] = true
		}
	}
}

// virtual gives the memory whose handle has been released first, since the driver may have given that handle again.
func (r *restatement) virtual(v *virtualMemory) {
	addresses := map[*physical][]uint64{}
	for _, address := range slices.Sorted(maps.Keys(v.mappings)) {
		of := v.mappings[address].of
		addresses[of] = append(addresses[of], address)
	}
	all := v.live()
	slices.SortStableFunc(all, func(a, b *physical) int { return cmp.Compare(min(a.holds, 1), min(b.holds, 1)) })
	for i, p := range all {
		if i >= maxRestated || p.holds > 1 && p.mapping == 0 {
			r.missed[p.holder.account.Store] = true
			continue
		}
		r.allocation(p.allocation, 0, p.handle)
		for _, address := range addresses[p] {
			r.add(event.Memory{Change: event.MemoryMapped, Address: address, Bytes: v.mappings[address].bytes, Handle: p.handle})
		}
		for range p.holds - 1 {
			r.add(event.Memory{Change: event.MemoryRetained, Address: addresses[p][0], Handle: p.handle})
		}
		if p.holds == 0 {
			r.add(event.Memory{Change: event.MemoryFreed, Handle: p.handle})
		}
	}
}

// Restore replaces what the process is known to hold.
func (b *Book) Restore(e *job.LiveMemory) {
	b.forget(0)
	b.restoring = true
	for i := range e.Changes {
		change := &e.Changes[i]
		b.Handle(&change.Memory, Code{Stack: change.Stack, Range: change.Range})
	}
	b.restoring = false
}
