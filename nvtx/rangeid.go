package nvtx

import (
	"sync"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// A RangeID identifies a started range. The zero value stands for none.
type RangeID struct {
	domain uintptr
	number uint64
}

// gpuspan ignores a repeated end, but another tool may have freed or reused the id by then.
// So its ids are kept here, under numbers that are never reused.
var foreign struct {
	sync.Mutex
	last uint64
	ids  map[uint64]uint64
}

func newRangeID(domain uintptr, id uint64) RangeID {
	if client.Attached() == client.Gpuspan {
		return RangeID{domain, id}
	}
	foreign.Lock()
	defer foreign.Unlock()
	if foreign.ids == nil {
		foreign.ids = map[uint64]uint64{}
	}
	foreign.last++
	foreign.ids[foreign.last] = id
	return RangeID{domain, foreign.last}
}

func (r RangeID) end() {
	id, open := r.number, true
	if client.Attached() != client.Gpuspan {
		foreign.Lock()
		id, open = foreign.ids[r.number]
		delete(foreign.ids, r.number)
		foreign.Unlock()
	}
	if open {
		client.End(r.domain, id)
	}
}
