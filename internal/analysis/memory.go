package analysis

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// Memory says where the memory of some runs went. It always covers those runs whole.
type Memory struct {
	Accounts []Account     `json:"memory"`                  // by store, and then from the largest peak
	Deaths   []OutOfMemory `json:"out_of_memory,omitempty"` // from the earliest
}

// An Account is the memory that one process held in one store.
type Account struct {
	Process     string   `json:"process"`
	Store       string   `json:"store"`
	Device      *uint32  `json:"device,omitempty"`
	Peak        int64    `json:"peak_bytes"`
	PeakAt      int64    `json:"peak_at_ns"`
	StepPeak    int64    `json:"step_peak_bytes,omitempty"`
	Allocations uint64   `json:"allocations"`
	Frees       uint64   `json:"frees"`
	AtLeast     bool     `json:"at_least,omitempty"` // some allocations were not seen
	Holders     []Holder `json:"holders"`            // at the peak
	Driver      *Balance `json:"driver,omitempty"`

	Of *model.Account `json:"-"`
}

// IsPoolOfJAX reports whether JAX has taken most of a GPU's account, in a few pieces. With other settings it allocates each array from CUDA.
func (a *Account) IsPoolOfJAX() bool {
	const mostPieces = 16
	var held int64
	for _, h := range a.Holders {
		if h.Through == "JAX" {
			held += h.Bytes
		}
	}
	return a.Of.Store == model.OnDevice && 2*held > a.Peak && a.Allocations <= mostPieces
}

// A Holder is the live allocations that one line has made through one library.
type Holder struct {
	Culprit
	Through string `json:"through,omitempty"`
	Range   string `json:"range,omitempty"`
	Bytes   int64  `json:"bytes"`
	Count   int64  `json:"count"`
}

// A Balance is a [model.Balance]. If the driver did not tell processes apart, Others is nil and Unexplained includes them.
type Balance struct {
	At          int64  `json:"at_ns"`
	Total       int64  `json:"total_bytes"`
	Free        int64  `json:"free_bytes"`
	Allocated   int64  `json:"allocated_bytes"`
	Unexplained int64  `json:"unexplained_bytes"`
	Others      *int64 `json:"other_processes_bytes"`
	Users       []User `json:"other_processes,omitempty"`
}

// A User is another process on a GPU.
type User struct {
	PID    int   `json:"pid"`
	Traced bool  `json:"traced"`
	Bytes  int64 `json:"bytes"` // -1 if it is unknown
}

// An OutOfMemory is a [model.OutOfMemory].
type OutOfMemory struct {
	Process string `json:"process"`
	At      int64  `json:"at_ns"`
	Store   string `json:"store"`
	Device  uint32 `json:"device"`
	Asked   int64  `json:"asked_bytes"`
	Culprit
	Range     string   `json:"range,omitempty"`
	Held      int64    `json:"allocated_bytes"`
	AtLeast   bool     `json:"at_least,omitempty"`
	Holders   []Holder `json:"holders"`
	Tensors   int64    `json:"tensors_bytes,omitempty"`
	ByTensors []Holder `json:"tensor_holders,omitempty"`
	Driver    *Balance `json:"driver,omitempty"`

	Of *model.OutOfMemory `json:"-"`
}

// MemoryOf describes the memory of runs that have ended. Times are counted from origin, which is since 1970.
func MemoryOf(runs []*stats.Run, origin int64) Memory {
	m := Memory{Accounts: []Account{}}
	for _, run := range runs {
		if run.Command == nil {
			continue
		}
		for _, a := range run.Command.Accounts {
			if a.Peak > 0 {
				m.Accounts = append(m.Accounts, accountOf(a, origin))
			}
		}
		for _, o := range run.Command.OutOfMemory {
			m.Deaths = append(m.Deaths, OutOfMemory{
				Process: o.Process.String(), At: o.Process.Date(o.Time) - origin, Store: o.Store.String(), Device: o.Device, Asked: o.Asked,
				Culprit: culpritAt(o.Stack), Range: o.Range, Held: o.Held, AtLeast: o.Incomplete, Holders: holdersOf(o.Holders),
				Tensors: o.Tensors, ByTensors: holdersOf(o.ByTensors), Driver: balanceOf(o.Process, o.Balance, origin), Of: o,
			})
		}
	}
	slices.SortStableFunc(m.Accounts, func(a, b Account) int {
		return cmp.Or(cmp.Compare(a.Of.Store, b.Of.Store), cmp.Compare(b.Peak, a.Peak))
	})
	slices.SortStableFunc(m.Deaths, func(a, b OutOfMemory) int { return cmp.Compare(a.At, b.At) })
	return m
}

// Largest returns a store's account with the highest peak, or nil if it has none.
func (m *Memory) Largest(store model.Store) *Account {
	i := slices.IndexFunc(m.Accounts, func(a Account) bool { return a.Of.Store == store })
	if i < 0 {
		return nil
	}
	return &m.Accounts[i]
}

func accountOf(a *model.Account, origin int64) Account {
	p := a.Process
	result := Account{
		Process: p.String(), Store: a.Store.String(), Peak: a.Peak, PeakAt: p.Date(a.PeakAt) - origin, StepPeak: a.StepPeak,
		Allocations: a.Allocations, Frees: a.Frees, AtLeast: a.Incomplete, Holders: holdersOf(model.ByLine(a.AtPeak)), Driver: balanceOf(p, a.Balance, origin), Of: a,
	}
	if a.Store <= model.InTensors {
		result.Device = &a.Device
	}
	return result
}

func holdersOf(holdings []model.Holding) []Holder {
	holders := []Holder{}
	for _, h := range holdings {
		holders = append(holders, Holder{culpritAt(h.Stack), h.Library, h.Range, h.Bytes, h.Count})
	}
	return holders
}

func balanceOf(p *model.Process, b *model.Balance, origin int64) *Balance {
	if b == nil {
		return nil
	}
	result := &Balance{At: p.Date(b.At) - origin, Total: b.Total, Free: b.Free, Allocated: b.Held, Unexplained: b.Rest}
	if !b.Mixed {
		result.Others = &b.Others
	}
	for _, u := range b.Users {
		result.Users = append(result.Users, User{u.PID, u.Process != 0, u.Memory})
	}
	return result
}
