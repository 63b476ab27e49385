package memory

import (
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

// sameAttempt is the longest time from the driver's refusal to the failure of the call, or of PyTorch's allocator.
const sameAttempt = int64(time.Second)

// A refusal is the latest allocation that failed, with the state of the process at that time.
type refusal struct {
	model.OutOfMemory
	thread      uint32
	free, total int64          // both 0 if they are unknown
	nearest     *model.Balance // the first one after the refusal, or else the last one before it
}

func (b *Book) refuse(e *event.Memory, code Code) {
	store := storeOf(e.Kind)
	if store == model.InTensors {
		store = model.OnDevice
	}
	r := &refusal{thread: e.Thread}
	r.OutOfMemory = model.OutOfMemory{
		Process: b.process, Time: e.Time, Store: store, Device: e.Device, Asked: asked(e.Bytes), Stack: code.Stack, Range: code.Range, Incomplete: b.missed[store],
	}
	if e.Free <= e.Total && e.Total <= maxBytes {
		r.free, r.total = int64(e.Free), int64(e.Total)
	}
	a, tensors := b.find(store, e.Device), b.find(model.InTensors, e.Device)
	if a != nil {
		r.Held, r.Holders, r.Incomplete, r.nearest = a.Bytes, model.ByLine(a.holdings((*holder).now)), a.Incomplete, a.latest
	}
	if tensors != nil && store == model.OnDevice {
		r.Tensors, r.ByTensors, r.Incomplete = tensors.Bytes, model.ByLine(tensors.holdings((*holder).now)), r.Incomplete || tensors.Incomplete
	}
	// PyTorch gives up after the driver has refused it, and may have returned memory in between.
	before := b.refusal
	if r.total == 0 && before.sameAttempt(e.Head()) && before.total != 0 && before.Device == r.Device {
		r.free, r.total = before.free+before.Held-r.Held, before.total
	}
	b.refusal = r
}

// asked returns 0 for a size that no int64 holds, as when a program has passed a negative one.
func asked(bytes uint64) int64 { return max(int64(bytes), 0) }

func (r *refusal) sameAttempt(h *event.Header) bool {
	return r != nil && r.thread == h.Thread && h.Time-r.Time < sameAttempt
}

// Fail takes a call that found no memory. Those that allocate have been reported already, but a launch or a load
// may fail too. Such a call does not say on which GPU, so it is put down to the one on which the process holds most.
func (b *Book) Fail(e *event.Failure, code Code) {
	if b.refusal.sameAttempt(e.Head()) && (e.Bytes == 0 || asked(e.Bytes) == b.refusal.Asked) {
		return
	}
	refused := event.Memory{Header: e.Header, Bytes: e.Bytes}
	if e.Function == "cuMemHostAlloc" || e.Function == "cuMemAllocHost" {
		refused.Kind = event.PinnedMemory
	}
	var most int64
	for _, a := range b.accounts {
		if a.Store == model.OnDevice && a.Bytes > most {
			most, refused.Device = a.Bytes, a.Device
		}
	}
	b.refuse(&refused, code)
}

// recover takes an allocation. If the thread that was refused now gets as much, it has found a way.
func (b *Book) recover(e *event.Memory, store model.Store) {
	r := b.refusal
	if r != nil && r.thread == e.Thread && r.Store == store && r.Asked > 0 && int64(e.Bytes) >= r.Asked {
		b.refusal = nil
	}
}

// measured takes a new balance of an account. r may be nil.
func (r *refusal) measured(a *account, next *model.Balance) {
	if r == nil || r.Store != a.Store || r.Device != a.Device {
		return
	}
	if r.nearest == nil || r.nearest.At < r.Time && next.Held == r.Held && (r.nearest.Mixed || !next.Mixed) {
		r.nearest = next
	}
}

// Refused returns the latest allocation that failed and was not made good, or nil if there is none.
func (b *Book) Refused() *model.OutOfMemory {
	r := b.refusal
	if r == nil {
		return nil
	}
	o := r.OutOfMemory
	o.Balance = r.balance()
	return &o
}

// balance takes the free memory from the moment of the failure, if it can, and the process's own rest from the
// nearest reading, since that rest changes seldom.
func (r *refusal) balance() *model.Balance {
	at := &model.Balance{At: r.Time, Total: r.total, Free: r.free, Held: r.Held, Mixed: true}
	near := r.nearest
	if r.total == 0 && near != nil {
		at.Total, at.Free = near.Total, near.Free+near.Held-r.Held
	}
	at.Rest = at.Total - at.Free - at.Held
	if at.Total == 0 || at.Free < 0 || at.Rest < 0 {
		return nil
	}
	if near != nil && !near.Mixed {
		own := min(near.Rest, at.Rest)
		if len(near.Users) == 0 {
			own = max(own, at.Rest-near.Others)
		}
		at.Rest, at.Others, at.Mixed, at.Users = own, at.Rest-own, false, near.Users
	}
	return at
}
