package pipeline

import (
	"container/heap"
	"errors"
	"io"
	"slices"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Source gives a run's events in order, and then [io.EOF].
type Source interface {
	Next() (event.Event, error)
}

// An Input is a source and the pipeline that takes its events.
type Input struct {
	Source   Source
	Pipeline *Pipeline
}

// Replay reads the inputs to their ends, and closes each pipeline there. It reads none more than
// [stats.MaxLead] ahead of another, and calls tick every so often. It stops at the first error.
func Replay(tick func(), inputs ...Input) error {
	for open := byTime(slices.Clone(inputs)); len(open) > 0; tick() {
		err := open[0].takeTurn()
		switch {
		case errors.Is(err, io.EOF):
			open[0].Pipeline.Close()
			heap.Pop(&open)
		case err != nil:
			return err
		default:
			heap.Fix(&open, 0)
		}
	}
	return nil
}

func (in Input) takeTurn() error {
	c := in.Pipeline.Correlator
	for until := c.Now() + int64(stats.MaxLead); c.Now() < until; {
		ev, err := in.Source.Next()
		if err != nil {
			return err
		}
		in.Pipeline.Handle(ev)
		if _, ok := ev.(*event.Clock); ok {
			break // the run has moved on the calendar, so another may be earlier now
		}
	}
	return nil
}

// byTime is a heap with the input that is furthest behind at its top.
type byTime []Input

func (h byTime) Len() int { return len(h) }
func (h byTime) Less(i, j int) bool {
	return h[i].Pipeline.Correlator.Now() < h[j].Pipeline.Correlator.Now()
}
func (h byTime) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(any)     { panic("the heap of inputs only shrinks") }
func (h *byTime) Pop() any     { *h = (*h)[:len(*h)-1]; return nil }

// ReplayRecordings replays recordings side by side, each through a pipeline of its own, to
// subscribers that they all share. Many recordings are read in turns: see [TurnObserver].
func ReplayRecordings(readers []*recording.Reader, traces correlate.Config, tick func(), subscribers ...Subscriber) (*stats.Recordings, error) {
	all := new(stats.Recordings)
	config := Config{Traces: traces, Warn: func(text string) { all.Warnings.Add(text) }, Subscribers: subscribers}
	all.Runs = make([]*stats.Run, len(readers))
	host := ""
	for n, turn := range turns(readers) {
		var inputs []Input
		for _, i := range turn {
			p, r := New(config), readers[i]
			p.Run.Path, p.Run.Rotated = r.Path(), r.LacksBeginning()
			inputs = append(inputs, Input{r, p})
		}
		if n > 0 {
			endTurn(subscribers, readers[turn[0]].Origin().Host == host)
		}
		if err := Replay(tick, inputs...); err != nil {
			return nil, err
		}
		for j, in := range inputs {
			run, c := in.Pipeline.Run, in.Pipeline.Correlator
			run.Command = c.Command() // even if the recording has no events
			all.Runs[turn[j]], host = &run, readers[turn[j]].Origin().Host
			all.Ledger.Add(new(c.Ledger()))
			for reason, n := range run.Damage {
				all.Damage.Add(reason, n)
			}
			c.Free()
		}
	}
	return all, nil
}
