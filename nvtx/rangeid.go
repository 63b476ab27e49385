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

// otherToolIDs holds the ids of open ranges under a tool other than gpuspan, by numbers that are never
// reused. Ending a range twice is then harmless, although the tool may have freed or reused its id.
// gpuspan itself ignores a repeated end, so its ids are used directly.
var otherToolIDs struct {
	sync.Mutex
	last uint64
	ids  map[uint64]uint64
}

func newRangeID(domain uintptr, id uint64) RangeID {
	if client.Attached() == client.Gpuspan {
		return RangeID{domain, id}
	}
	otherToolIDs.Lock()
	defer otherToolIDs.Unlock()
	if otherToolIDs.ids == nil {
		otherToolIDs.ids = map[uint64]uint64{}
	}
	otherToolIDs.last++
	otherToolIDs.ids[otherToolIDs.last] = id
	return RangeID{domain, otherToolIDs.last}
}

func (r RangeID) end() {
	id, open := r.number, true
	if client.Attached() != client.Gpuspan {
		otherToolIDs.Lock()
		id, open = otherToolIDs.ids[r.number]
		delete(otherToolIDs.ids, r.number)
		otherToolIDs.Unlock()
	}
	if open {
		client.End(r.domain, id)
	}
}
