package memory

import (
	"hash/maphash"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// Beyond maxHolders, new stacks of one line share a holder. Beyond twice as many, new lines count as unknown.
	maxHolders = 4096

	// These bound the levels of each kind of track.
	trackLevels, recentLevels, sumLevels, holderLevels = 4096, 16384, 2048, 64
)

type account struct {
	*model.Account
	// These two only rise: by the size of each allocation, and by 1.
	allocated, allocations model.Track
	sum                    int64

	recent model.Track // since the latest step that has been found
	peaks  uint64      // counts the times that the peak has risen

	holders []*holder
	byKey   map[holderKey]*holder

	pending *reading
	latest  *model.Balance
	series  map[*model.Loop]*series
}

// A holder is a stack and a range at which memory has been allocated.
type holder struct {
	model.Holding
	account *account
	track   model.Track

	// Copying every holder at each new peak would be slow. So a holder notes its share of a peak when it next changes.
	peak                 uint64 // account.peaks at its latest change
	peakBytes, peakCount int64
}

type holderKey struct {
	code   uint64 // a hash of a stack, or of a line
	within string
}

// An origin is what is worked out once for each stack.
type origin struct {
	stack, line uint64 // hashes
	library     string
}

var seed = maphash.MakeSeed()

func originOf(stack *event.Stack) origin {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, f := range stack.Frames {
		maphash.WriteComparable(&h, f)
	}
	return origin{h.Sum64(), maphash.Comparable(seed, model.SiteOf(stack).LineKey()), libraryOf(stack)}
}

func (b *Book) find(store model.Store, device uint32) *account {
	if store > model.InTensors {
		device = 0
	}
	for _, a := range b.accounts {
		if a.Store == store && a.Device == device {
			return a
		}
	}
	return nil
}

// account returns an account, and opens it if need be.
func (b *Book) account(store model.Store, device uint32) *account {
	a := b.find(store, device)
	if a != nil {
		return a
	}
	a = &account{Account: &model.Account{Process: b.process, Store: store, Incomplete: b.missed[store]}, byKey: map[holderKey]*holder{}}
	if store <= model.InTensors {
		a.Device = device
	}
	b.accounts = append(b.accounts, a)
	b.opened(a.Account)
	return a
}

func (b *Book) holder(a *account, code Code) *holder {
	var o origin
	if code.Stack != nil {
		o = b.origins.Get(memo.Address(code.Stack), code.Stack, func() origin { return originOf(code.Stack) })
	}
	key := holderKey{o.stack, code.Range}
	h := a.byKey[key]
	if h == nil && len(a.holders) >= maxHolders {
		key, code.Range = holderKey{code: o.line}, ""
		h = a.byKey[key]
	}
	if h == nil && len(a.holders) >= 2*maxHolders {
		key, code, o = holderKey{}, Code{}, origin{}
		h = a.byKey[key]
	}
	if h != nil {
		return h
	}
	if code.Domain == nccl {
		o.library = nccl
	}
	h = &holder{Holding: model.Holding{Stack: code.Stack, Range: code.Range, Library: o.library}, account: a}
	a.byKey[key], a.holders = h, append(a.holders, h)
	return h
}

func (h *holder) change(at, bytes, count int64) {
	a := h.account
	if h.peak != a.peaks {
		h.peak, h.peakBytes, h.peakCount = a.peaks, h.Bytes, h.Count
	}
	h.Bytes, h.Count, a.Bytes = h.Bytes+bytes, h.Count+count, a.Bytes+bytes
	if a.Bytes > a.Peak {
		a.Peak, a.PeakAt, a.peaks = a.Bytes, at, a.peaks+1
	}
	h.track.Add(at, h.Bytes, holderLevels)
	a.recent.Add(at, a.Bytes, recentLevels)
	a.Track.Add(at, a.Bytes, trackLevels)
}

func (h *holder) now() (bytes, count int64) { return h.Bytes, h.Count }

func (h *holder) atPeak() (bytes, count int64) {
	if h.peak == h.account.peaks {
		return h.peakBytes, h.peakCount
	}
	return h.now()
}

// holdings measures each holder, and returns those that have anything, from the largest.
func (a *account) holdings(measure func(*holder) (bytes, count int64)) (all []model.Holding) {
	for _, h := range a.holders {
		holding := h.Holding
		holding.Bytes, holding.Count = measure(h)
		if holding.Bytes > 0 {
			all = append(all, holding)
		}
	}
	model.SortHoldings(all)
	return all
}
