package diff

import (
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A MemoryChange compares the highest peak that any process reached in one store.
type MemoryChange struct {
	Store   string  `json:"store"`
	A       int64   `json:"a_bytes"`
	B       int64   `json:"b_bytes"`
	Percent float64 `json:"percent"`
	AtLeast bool    `json:"at_least,omitempty"` // one of the peaks is only a lower bound
	Decides bool    `json:"decides"`            // it counts for a check of memory
	Fails   bool    `json:"fails"`

	PoolOfJAX bool `json:"-"` // B's peak hardly depends on what its arrays use
}

// CompareMemory compares the stores that both runs have used. A change that decides fails if it is
// above failAbove percent. Memory on the host does not decide.
func CompareMemory(a, b *Side, failAbove float64) (changes []MemoryChange) {
	before, after := analysis.MemoryOf(a.Runs, 0), analysis.MemoryOf(b.Runs, 0)
	for store := range model.Stores {
		from, to := before.Largest(store), after.Largest(store)
		if from == nil || to == nil {
			continue
		}
		c := MemoryChange{
			Store: store.String(), A: from.Peak, B: to.Peak, Percent: percent(float64(to.Peak-from.Peak), float64(from.Peak)),
			AtLeast: isIncomplete(&before, store) || isIncomplete(&after, store), Decides: store != model.Pinned, PoolOfJAX: to.IsPoolOfJAX(),
		}
		c.Fails = c.Decides && !c.AtLeast && 100*float64(c.B-c.A) > failAbove*float64(c.A)
		changes = append(changes, c)
	}
	return changes
}

func isIncomplete(m *analysis.Memory, store model.Store) bool {
	for _, a := range m.Accounts {
		if a.Of.Store == store && a.AtLeast {
			return true
		}
	}
	return false
}
