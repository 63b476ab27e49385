package stats

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/occupancy"
)

// This file has what the rows of GPU work say beyond their times.

// A Launch is the shape of a kernel's launch, and how much of the GPU that shape can fill.
type Launch struct {
	Blocks       uint64 `json:"blocks"`
	Threads      uint64 `json:"threads_per_block"`
	Registers    uint32 `json:"registers"`
	SharedMemory uint32 `json:"shared_memory"`
	LocalMemory  uint32 `json:"local_memory,omitempty"`

	// These are as in [occupancy.Occupancy], and 0 if it is unknown.
	Occupancy   float64 `json:"occupancy,omitempty"`
	Limit       string  `json:"occupancy_limit,omitempty"`
	BlocksPerSM uint32  `json:"blocks_per_sm,omitempty"`
	Waves       float64 `json:"waves,omitempty"`
}

func launchOf(k *model.Kernel) *Launch {
	o := &k.Occupancy
	return &Launch{
		Blocks: occupancy.Size(k.Grid), Threads: occupancy.Size(k.Block), Registers: k.Registers, SharedMemory: k.SharedMemory, LocalMemory: k.LocalMemory,
		Occupancy: o.Share, Limit: o.Limit.String(), BlocksPerSM: o.Blocks, Waves: o.Waves,
	}
}

// A usualLaunch picks one of a variant's launches, which may differ in their shared memory or their GPU. It is a
// majority vote, so if equal launches have more than half of the time, it picks those.
type usualLaunch struct {
	kernel *model.Kernel
	lead   int64
}

func (u *usualLaunch) add(k *model.Kernel, ns int64) {
	switch {
	case k == u.kernel:
		u.lead += ns
	case ns >= u.lead:
		u.kernel, u.lead = k, ns-u.lead
	default:
		u.lead -= ns
	}
}

func bytesCopied(w *model.Work) uint64 {
	if w.Op != event.OpMemcpy {
		return 0
	}
	return w.Bytes
}

// compareVariants orders variants by their time, and those with the same time by their age.
func compareVariants(a, b *Variant) int {
	return cmp.Or(cmp.Compare(a.Sum, b.Sum), cmp.Compare(b.index, a.index))
}

// describeWork fills in a row from the largest of its variants, and the bytes that all of them copied.
func (row *Row) describeWork(largest *Variant, bytes uint64) {
	row.Kind = largest.kind.String()
	if largest.Name == otherNames {
		return
	}
	row.Bytes = bytes
	if row.Total > 0 {
		row.BytesPerSecond = uint64(float64(bytes) * 1e9 / float64(row.Total))
	}
	if largest.usual.kernel != nil {
		row.Launch = launchOf(largest.usual.kernel)
	}
}

// A KindRow is the time of one kind of GPU work.
type KindRow struct {
	Kind    string `json:"kind"`
	Count   uint64 `json:"count"`
	Total   int64  `json:"total_ns"`
	PerStep int64  `json:"per_step_ns,omitempty"`
}

// Kinds adds up the rows of [Tables.Kernels] by their kind, with the most time first. If steps is not 0, the
// rows cover that many steps.
func Kinds(rows []Row, steps uint64) []KindRow {
	kinds := []KindRow{}
	for _, row := range rows {
		i := slices.IndexFunc(kinds, func(k KindRow) bool { return k.Kind == row.Kind })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, KindRow{Kind: row.Kind})
		}
		k := &kinds[i]
		k.Count, k.Total = k.Count+row.Count, k.Total+row.Total
		if steps > 0 {
			k.PerStep = k.Total / int64(steps)
		}
	}
	slices.SortStableFunc(kinds, func(a, b KindRow) int { return cmp.Compare(b.Total, a.Total) })
	return kinds
}
