package page

import (
	"encoding/binary"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A frame is an [event.Frame] in printable text.
type frame struct {
	Function string `json:"name"`
	Place    string `json:"place"`
	Own      bool   `json:"own,omitempty"`
}

func frameOf(f event.Frame) frame {
	return frame{shown(f.Function), shown(model.Site{Frame: f}.String()), f.Own}
}

// stacks numbers stacks and their frames, in bounded memory. The zero value is empty.
type stacks struct {
	frames []frame
	list   [][]int // each stack's positions in frames, from the innermost
	bytes  int

	frameNumbers map[event.Frame]int
	byFrames     map[string]int32
	byPointer    map[*event.Stack]int32
}

// of returns a stack's position in list, from 1. It returns 0 for nil, and for a new stack when there is no room.
func (all *stacks) of(stack *event.Stack) int32 {
	if stack == nil {
		return 0
	}
	number, known := all.byPointer[stack]
	if known || all.bytes >= maxStyleBytes {
		return number
	}
	var frames []int
	var key []byte
	for _, f := range stack.Frames {
		frames = append(frames, all.frame(f))
		key = binary.AppendUvarint(key, uint64(frames[len(frames)-1]))
	}
	number, known = all.byFrames[string(key)]
	if !known {
		all.list, all.bytes = append(all.list, frames), all.bytes+8*len(frames)
		number = int32(len(all.list))
		lazy.Set(&all.byFrames, string(key), number)
	}
	if len(all.byPointer) >= maxCached {
		clear(all.byPointer)
	}
	lazy.Set(&all.byPointer, stack, number)
	return number
}

func (all *stacks) frame(f event.Frame) int {
	number, known := all.frameNumbers[f]
	if !known {
		number, all.bytes = len(all.frames), all.bytes+len(f.Function)+len(f.File)
		all.frames = append(all.frames, frameOf(f))
		lazy.Set(&all.frameNumbers, f, number)
	}
	return number
}

// A flame is the data of the flame graph: the costs that the report's table of lines adds up.
type flame struct {
	Steps  uint64      `json:"steps"` // the steady steps that the costs are of; 0 if they are of the whole run
	Stacks []stackCost `json:"stacks"`
}

// A stackCost has a stack's GPU time, idle time and time in calls, and says which of them are estimates.
type stackCost struct {
	Stack     int32    `json:"stack"`
	After     bool     `json:"after,omitempty"`
	Times     [3]int64 `json:"times"`
	Estimated [3]bool  `json:"estimated"`
}

func (all *stacks) flameOf(rows []stats.StackRow, steps uint64) flame {
	f := flame{Steps: steps, Stacks: []stackCost{}}
	for i := range rows {
		r := &rows[i]
		f.Stacks = append(f.Stacks, stackCost{
			Stack: all.of(r.Stack), After: r.After,
			Times:     [3]int64{r.Work.Time, r.IdleTime() - r.Idle[model.Untraced], r.Waits.Time + r.Allocations.Time + r.Loads.Time},
			Estimated: [3]bool{r.Estimated > 0, r.Stack != nil && r.Idle[model.IdleHost] > 0},
		})
	}
	return f
}
