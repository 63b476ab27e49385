package stats

import (
	"hash/maphash"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	// maxStackBytes bounds the whole stacks that are kept. Stacks that are cut to their sites have as much room again.
	maxStackBytes = 32 << 20
	// A stack takes stackBytes, and frameBytes for each frame, besides the text that it does not share with others.
	stackBytes, frameBytes = 96, 48
)

// stackSet keeps one of each stack. Equal stacks come at different addresses from different processes, and from
// different blocks of a recording. The zero value is empty.
type stackSet struct {
	byAddress memo.Cache[*event.Stack, *event.Stack]
	byHash    map[uint64]*event.Stack
	texts     map[string]string
	seed      maphash.Seed
	bytes     int
}

// SharedStack returns the one stack that the tables use for all that are equal to the given one, which may be nil.
// Once the tables hold too many stacks, a new one is cut to its site. Once they hold too many sites too, it becomes nil.
func (t *Tables) SharedStack(stack *event.Stack) *event.Stack {
	if stack == nil {
		return nil
	}
	set := &t.stacks
	return set.byAddress.Get(memo.Address(stack), stack, func() *event.Stack {
		if len(stack.Frames) == 0 {
			return nil
		}
		shared := set.find(stack, maxStackBytes)
		if shared == nil {
			shared = set.find(&event.Stack{Frames: []event.Frame{model.SiteOf(stack).Frame}, Truncated: true}, 2*maxStackBytes)
		}
		return shared
	})
}

// find adds a stack that is new, unless the set has reached the limit. It then returns nil.
func (set *stackSet) find(stack *event.Stack, limit int) *event.Stack {
	if set.byHash == nil {
		set.byHash, set.texts, set.seed = map[uint64]*event.Stack{}, map[string]string{}, maphash.MakeSeed()
	}
	var hash uint64
	for _, f := range stack.Frames {
		hash = hash*31 + maphash.Comparable(set.seed, f)
	}
	for ; set.byHash[hash] != nil; hash++ {
		if model.SameCode(set.byHash[hash], stack) {
			return set.byHash[hash]
		}
	}
	if set.bytes >= limit {
		return nil
	}
	kept := &event.Stack{Frames: make([]event.Frame, len(stack.Frames)), Truncated: stack.Truncated}
	for i, f := range stack.Frames {
		f.Function, f.File = set.text(f.Function), set.text(f.File)
		kept.Frames[i] = f
	}
	set.byHash[hash], set.bytes = kept, set.bytes+stackBytes+frameBytes*len(kept.Frames)
	return kept
}

func (set *stackSet) text(text string) string {
	shared, known := set.texts[text]
	if !known {
		shared, set.texts[text], set.bytes = text, text, set.bytes+frameBytes+len(text)
	}
	return shared
}
