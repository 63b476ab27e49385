// Package playback turns several recordings into traces at once, roughly in order of time.
package playback

import (
	"container/heap"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/summary"
)

// Lead is how far one recording may be read ahead of another.
const Lead = 50 * time.Millisecond

const maxWarnings = 50

// A Consumer takes every trace, sampled or not. It may be a [model.Observer] too.
type Consumer interface {
	Add(*model.Trace)
}

// An Interruptible is a Consumer that is told where a recording has a hole. The time is since 1970.
type Interruptible interface {
	Interrupted(command *model.Process, at int64)
}

// A Run is what one recording was of.
type Run struct {
	Path         string
	Command      *model.Process
	Start, End   int64  // since 1970
	Cut          bool   // the recording lacks its beginning, its end, or a stretch between
	LastActivity string // printable, or empty
}

// A Result is what there is to say of recordings besides their traces.
type Result struct {
	Runs     []Run
	Ledger   ledger.Ledger // up to the making of traces
	Warnings []string      // of all that is missing
}

type source struct {
	reader     *recording.Reader
	correlator *correlate.Correlator
	last       summary.LastActivity
	places     places
	cut        bool
}

type sources []*source

func (s sources) Len() int           { return len(s) }
func (s sources) Less(i, j int) bool { return s[i].correlator.Now() < s[j].correlator.Now() }
func (s sources) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *sources) Push(any)          { panic("sources only shrink") }
func (s *sources) Pop() any          { *s = (*s)[:len(*s)-1]; return nil }

// Play reads the recordings to their ends. It calls tick every so often.
func Play(readers []*recording.Reader, config correlate.Config, tick func(), consumers ...Consumer) (*Result, error) {
	result := new(Result)
	var losses summary.Summary
	var all sources
	for _, r := range readers {
		s := &source{reader: r, cut: r.LacksBeginning()}
		s.correlator = correlate.New(config, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
			s.last.Add(t)
			s.places.add(t.Process)
			for _, consumer := range consumers {
				consumer.Add(t)
			}
			return model.Receipt{}
		}, result.warn)
		s.correlator.Observer = watcherOf(consumers)
		all = append(all, s)
	}
	for open := slices.Clone(all); len(open) > 0; tick() {
		switch err := open[0].play(result, &losses, consumers); {
		case errors.Is(err, io.EOF):
			open[0].correlator.Close()
			heap.Pop(&open)
		case err != nil:
			return nil, err
		default:
			heap.Fix(&open, 0)
		}
	}
	for _, s := range all {
		command := s.correlator.Command()
		result.Ledger.Add(new(s.correlator.Ledger()))
		for _, caveat := range summary.Caveats(command) {
			result.warn(caveat)
		}
		result.Runs = append(result.Runs, Run{s.reader.Path(), command, command.Date(command.Job.Time), s.correlator.Now(), s.cut, s.last.Describe(command)})
	}
	// However many warnings there are, the following are never left out.
	for _, run := range result.Runs {
		result.Warnings = append(result.Warnings, summary.Suspects(run.Command)...)
	}
	result.Warnings = append(result.Warnings, all.doubts()...)
	if n := result.Ledger.Filtered; n > 0 {
		result.Warnings = append(result.Warnings, "Filtered out: "+display.Counted(n, "event")+", by domain or name")
	}
	losses.Ledger = result.Ledger
	for _, loss := range losses.Losses() {
		result.Warnings = append(result.Warnings, "LOST: "+loss)
	}
	return result, nil
}

// play goes on until s has had its turn.
func (s *source) play(result *Result, losses *summary.Summary, consumers []Consumer) error {
	for until := s.correlator.Now() + int64(Lead); s.correlator.Now() < until; {
		ev, err := s.reader.Next()
		if err != nil {
			return err
		}
		// Only some events matter here.
		switch e := ev.(type) {
		case *event.Notice:
			if e.Warning {
				result.warn(e.Text)
			}
		case *event.Loss:
			losses.AddDamage(e)
		case *event.Clock:
			until = 0
		case *job.Break:
			s.interrupt(consumers)
		}
		s.correlator.Handle(ev)
	}
	return nil
}

func (s *source) interrupt(consumers []Consumer) {
	s.cut = true
	for _, consumer := range consumers {
		c, ok := consumer.(Interruptible)
		if ok {
			c.Interrupted(s.correlator.Command(), s.correlator.Now())
		}
	}
}

func (r *Result) warn(text string) {
	if len(r.Warnings) >= maxWarnings {
		text = "further warnings are not shown"
	}
	if !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}
