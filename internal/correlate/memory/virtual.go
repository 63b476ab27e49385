package memory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
)

// Virtual memory lives until its handle has been released as often as it was given, and every mapping of it is gone.
type virtualMemory struct {
	handles  map[uint64]*physical
	mappings map[uint64]mapping // by address
	created  uint64
}

type physical struct {
	allocation
	order          uint64 // of its creation
	handle         uint64
	holds, mapping int // count the references of each kind
}

type mapping struct {
	bytes uint64
	of    *physical // nil if another process created the memory, or if its creation was missed
}

func (b *Book) createVirtual(handle uint64, a allocation) {
	v := &b.virtual
	for v.handles[handle] != nil { // its release was not seen
		b.release(handle)
	}
	v.created++
	lazy.Set(&v.handles, handle, &physical{allocation: a, order: v.created, handle: handle, holds: 1})
}

func (b *Book) release(handle uint64) {
	p := b.virtual.handles[handle]
	if p == nil {
		b.stray()
		return
	}
	p.holds--
	if p.holds == 0 {
		delete(b.virtual.handles, handle)
	}
	b.collect(p)
}

func (b *Book) collect(p *physical) {
	if p.holds == 0 && p.mapping == 0 {
		b.remove(p.allocation)
	}
}

func (b *Book) mapMemory(e *event.Memory) {
	v := &b.virtual
	if len(v.mappings) >= maxLive {
		b.Miss(0)
	}
	b.unmapAt(e.Address)
	p := v.handles[e.Handle]
	if p != nil {
		p.mapping++
	}
	lazy.Set(&v.mappings, e.Address, mapping{e.Bytes, p})
}

// unmapAt ends the mapping that begins at an address. It returns the mapping's size, or 0 if there is none.
func (b *Book) unmapAt(address uint64) uint64 {
	m := b.virtual.mappings[address]
	delete(b.virtual.mappings, address)
	if m.of != nil {
		m.of.mapping--
		b.collect(m.of)
	}
	return m.bytes
}

// unmap takes one call, which may end several mappings. They usually follow each other without a gap.
func (b *Book) unmap(e *event.Memory) {
	for done := uint64(0); done < e.Bytes; {
		bytes := b.unmapAt(e.Address + done)
		if bytes == 0 {
			b.unmapAll(func(address uint64) bool { return address-e.Address < e.Bytes })
			return
		}
		done += bytes
	}
}

func (b *Book) unmapAll(chosen func(address uint64) bool) {
	addresses := slices.DeleteFunc(slices.Collect(maps.Keys(b.virtual.mappings)), func(address uint64) bool { return !chosen(address) })
	slices.Sort(addresses)
	for _, address := range addresses {
		b.unmapAt(address)
	}
}

func (b *Book) retain(e *event.Memory) {
	v := &b.virtual
	p := v.mappings[e.Address].of
	for address, m := range v.mappings {
		if p != nil {
			break
		}
		if e.Address-address < m.bytes {
			p = m.of
		}
	}
	// The driver gives the handle that the memory had when it was mapped.
	if p != nil && (v.handles[e.Handle] == p || v.handles[e.Handle] == nil && p.holds == 0) {
		p.holds, p.handle = p.holds+1, e.Handle
		lazy.Set(&v.handles, e.Handle, p)
	}
}

// live returns the memory that exists, in the order of its creation.
func (v *virtualMemory) live() []*physical {
	all := slices.Collect(maps.Values(v.handles))
	for _, m := range v.mappings {
		if m.of != nil {
			all = append(all, m.of)
		}
	}
	slices.SortFunc(all, func(a, b *physical) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(all)
}

func (b *Book) forgetVirtual() {
	for _, p := range b.virtual.live() {
		b.remove(p.allocation)
	}
	b.virtual = virtualMemory{}
}
