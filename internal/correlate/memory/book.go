// Package memory keeps the accounts of one process's memory. docs/memory.md has the rules.
//
//	book.go      takes the events, and knows the live allocations
//	virtual.go   follows the references to virtual memory
//	account.go   adds the allocations up, by the code that made them
//	library.go   names the library that made an allocation
//	balance.go   compares an account with the driver's figures
//	refusal.go   remembers the latest allocation that failed
//	growth.go    gives each step its peak, and looks for a steady rise
//	restate.go   lists the live allocations for a new part of a recording
package memory

import (
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// maxLive bounds each table of live allocations. Further ones are not counted, which makes their account incomplete.
	maxLive              = 1 << 20
	maxDevices, maxPools = 256, 4096
	// maxBytes is more than any allocation, and keeps the sums of damaged events from overflowing.
	maxBytes = 1 << 42
)

// A Book holds the accounts of one process.
type Book struct {
	process *model.Process
	opened  func(*model.Account)
	now     int64

	accounts []*account
	origins  memo.Cache[*event.Stack, origin]

	// A tensor may have the address of the allocation that it lies in, so tensors have a table of their own.
	plain, tensors map[uint64]allocation
	virtual        virtualMemory
	pools          map[uint64]event.Memory // the event that described each pool
	freed          [16]freed               // by the remainder of the thread's id

	missed    [model.Stores]bool
	strays    uint64 // frees of unknown memory, after allocations were missed
	restoring bool
	disturbed int64 // the latest time at which the driver's figures may have been changing
	refusal   *refusal
}

type allocation struct {
	holder  *holder
	bytes   int64
	context uint32
	kind    event.MemoryKind
}

// A freed is a thread's latest free, which may yet fail.
type freed struct {
	address uint64
	allocation
}

// Code says where the program was when it allocated.
type Code struct {
	Stack *event.Stack
	Range string // a pattern
	// Domain is that of the range. A library's ranges tell of it where a Python stack cannot.
	Domain string
}

// NewBook returns a Book for a process that holds nothing. It calls opened with each new account.
func NewBook(p *model.Process, opened func(*model.Account)) *Book {
	return &Book{process: p, opened: opened}
}

// Handle takes a change to the process's memory. The code matters only for an allocation or a refusal.
func (b *Book) Handle(e *event.Memory, code Code) {
	b.now = max(b.now, e.Time)
	if e.Device >= maxDevices || e.Bytes > maxBytes && e.Change != event.MemoryRefused {
		return
	}
	if e.Kind != event.PooledMemory && e.Kind != event.TensorMemory && e.Change != event.MemoryRefused {
		b.Disturb(e.Time, e.Time)
	} else {
		b.Advance(e.Time)
	}
	switch e.Change {
	case event.MemoryAllocated:
		b.allocate(e, code)
	case event.MemoryFreed:
		b.free(e)
	case event.MemoryKept:
		b.keep(e)
	case event.MemoryMapped:
		b.mapMemory(e)
	case event.MemoryUnmapped:
		b.unmap(e)
	case event.MemoryRetained:
		b.retain(e)
	case event.MemoryPool:
		if len(b.pools) < maxPools {
			lazy.Set(&b.pools, e.Handle, *e)
		}
	case event.MemoryContextEnded:
		b.drop(b.plain, func(a allocation) bool { return a.context == e.Context && a.kind != event.PooledMemory })
	case event.MemoryRefused:
		b.refuse(e, code)
	case event.MemoryMissed:
		b.Miss(e.Kind)
	}
}

func storeOf(kind event.MemoryKind) model.Store {
	switch kind {
	case event.TensorMemory:
		return model.InTensors
	case event.PinnedMemory, event.PooledHostMemory:
		return model.Pinned
	case event.ManagedMemory:
		return model.Managed
	}
	return model.OnDevice
}

func (b *Book) table(kind event.MemoryKind) *map[uint64]allocation {
	if kind == event.TensorMemory {
		return &b.tensors
	}
	return &b.plain
}

func (b *Book) allocate(e *event.Memory, code Code) {
	store, device := storeOf(e.Kind), e.Device
	if e.Kind == event.PooledMemory && e.Handle != 0 {
		pool, known := b.pools[e.Handle]
		if known {
			store, device = storeOf(pool.Kind), pool.Device
		}
	}
	a := b.account(store, device)
	if e.Kind == event.GraphMemory {
		a.UsesGraphs = true
		return
	}
	a.UsesPools = a.UsesPools || e.Kind == event.PooledMemory
	b.recover(e, store)
	table := b.table(e.Kind)
	if len(*table) >= maxLive || len(b.virtual.handles) >= maxLive {
		a.Incomplete = true
		return
	}
	live := allocation{b.holder(a, code), int64(e.Bytes), e.Context, e.Kind}
	if e.Address == 0 {
		b.createVirtual(e.Handle, live)
	} else {
		// A graph's node may have freed what had this address.
		old, taken := (*table)[e.Address]
		if taken {
			b.remove(old)
		}
		lazy.Set(table, e.Address, live)
	}
	b.add(live)
}

func (b *Book) add(a allocation) {
	a.holder.change(b.now, a.bytes, 1)
	if b.restoring {
		return
	}
	in := a.holder.account
	in.Allocations, in.sum = in.Allocations+1, in.sum+a.bytes
	in.allocated.Add(b.now, in.sum, sumLevels)
	in.allocations.Add(b.now, int64(in.Allocations), sumLevels)
}

func (b *Book) remove(a allocation) {
	a.holder.change(b.now, -a.bytes, -1)
	if !b.restoring {
		a.holder.account.Frees++
	}
}

func (b *Book) free(e *event.Memory) {
	if e.Address == 0 {
		b.release(e.Handle)
		return
	}
	table := *b.table(e.Kind)
	live, known := table[e.Address]
	b.freed[e.Thread%uint32(len(b.freed))] = freed{e.Address, live}
	if !known {
		b.stray()
		return
	}
	delete(table, e.Address)
	b.remove(live)
}

func (b *Book) stray() {
	if slices.Contains(b.missed[:], true) {
		b.strays++
	}
}

// keep undoes a free. A release fails only for a handle that is not valid, or once the context has died.
func (b *Book) keep(e *event.Memory) {
	last := &b.freed[e.Thread%uint32(len(b.freed))]
	_, taken := b.plain[e.Address]
	if last.holder == nil || last.address != e.Address || taken {
		return
	}
	lazy.Set(&b.plain, last.address, last.allocation)
	last.holder.change(b.now, last.bytes, 1)
	last.holder.account.Frees--
	*last = freed{}
}

// drop removes some of a table's allocations, in the order of their addresses so that every replay gives the same tracks.
func (b *Book) drop(table map[uint64]allocation, chosen func(allocation) bool) {
	var addresses []uint64
	for address, a := range table {
		if chosen(a) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	for _, address := range addresses {
		b.remove(table[address])
		delete(table, address)
	}
}

// Miss says that changes to one kind of memory, or to all if kind is 0, have been missed.
// What was live may have been freed since, so it is forgotten.
func (b *Book) Miss(kind event.MemoryKind) {
	b.forget(kind)
	for store := range model.Stores {
		b.missed[store] = b.missed[store] || kind == 0 || store == storeOf(kind)
	}
	for _, a := range b.accounts {
		if kind == 0 || a.Store == storeOf(kind) {
			a.Incomplete, a.series = true, nil
		}
	}
}

func (b *Book) forget(kind event.MemoryKind) {
	was := b.restoring
	b.restoring = true
	chosen := func(a allocation) bool { return kind == 0 || a.kind == kind }
	b.drop(b.plain, chosen)
	b.drop(b.tensors, chosen)
	if kind == 0 {
		b.forgetVirtual()
	}
	clear(b.freed[:])
	b.restoring = was
}

// Close completes the accounts of a process whose tracing ended at a time. Unless the process runs on, its tracks fall to 0 then.
func (b *Book) Close(at int64, runsOn bool) {
	for _, a := range b.accounts {
		if !runsOn && a.Bytes > 0 {
			a.Track.Add(max(at, b.now), 0, trackLevels)
		}
		a.AtPeak, a.Ended = a.holdings((*holder).atPeak), true
	}
}
