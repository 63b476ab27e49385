// Package pipeline drives the events of a run, live or recorded, through a correlator to its subscribers.
//
//	cupti.Listener or recording.Reader → Pipeline → stats, analysis, outputs
//
// A live run calls [Pipeline.Handle] for each event, and [Replay] does the same for recordings.
package pipeline

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A Subscriber takes every finished trace, sampled or not, except those of requests' shares. If it is also a
// [model.Observer], a [model.StepObserver], a [model.SilenceObserver], a [model.DeviceObserver], a [HoleObserver] or a [DateObserver], it gets those calls too.
type Subscriber interface {
	Add(*model.Trace)
}

// A HoleObserver is told where a recording lacks a stretch of its run. The time is since 1970.
type HoleObserver interface {
	Interrupted(command *model.Process, at int64)
}

// A DateObserver is told whenever a run's times are put on the calendar. In a replay, that happens for
// every recording of a turn before any of them has traces.
type DateObserver interface {
	Dated(command *model.Process)
}

// Config describes a Pipeline. Only Warn is required.
type Config struct {
	Traces      correlate.Config
	Sampler     sampling.Sampler
	Warn        func(text string)
	Subscribers []Subscriber

	// Export takes each trace after the subscribers, and says what it left out.
	Export func(*model.Trace) model.Receipt
	// Handled is called with each event, once the traces that it finished have been passed on.
	Handled func(event.Event)
}

// A Pipeline takes the events of one run, from one goroutine at a time.
type Pipeline struct {
	// Correlator is there to be asked about the run so far. Events must go to Handle.
	Correlator *correlate.Correlator
	// Run is complete once the pipeline is closed.
	Run stats.Run

	config Config
}

// New returns a Pipeline that has had no events.
func New(c Config) *Pipeline {
	p := &Pipeline{config: c}
	p.Correlator = correlate.New(c.Traces, c.Sampler, p.publish, c.Warn)
	p.Correlator.Observer = observerOf(c.Subscribers)
	p.Correlator.Steps = stepObservers(subscribersThatAre[model.StepObserver](c.Subscribers))
	p.Correlator.Silences = silenceObservers(subscribersThatAre[model.SilenceObserver](c.Subscribers))
	return p
}

// Handle takes the next event.
func (p *Pipeline) Handle(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Notice:
		if e.Warning {
			p.config.Warn(e.Text)
		}
	case *event.Loss:
		p.Run.Damage.Add(e.Reason, e.Count)
	case *job.Break:
		p.interrupt()
	}
	p.Correlator.Handle(ev)
	// Only some events matter here.
	switch ev.(type) {
	case *event.Clock:
		p.date()
	case *event.Reading, *event.Counters:
		p.measured(ev)
	}
	if p.config.Handled != nil {
		p.config.Handled(ev)
	}
}

// Close finishes whatever is open in a stream that was cut short. It may be called again.
func (p *Pipeline) Close() {
	p.Correlator.Close()
	command := p.Correlator.Command()
	p.Run.Start, p.Run.End = command.Date(command.Job.Time), p.Correlator.Now()
}

func (p *Pipeline) publish(t *model.Trace) model.Receipt {
	if t.Share == nil {
		p.Run.Add(t)
		for _, s := range p.config.Subscribers {
			s.Add(t)
		}
	}
	if p.config.Export == nil {
		return model.Receipt{}
	}
	return p.config.Export(t)
}

func (p *Pipeline) date() {
	for _, s := range p.config.Subscribers {
		if o, ok := s.(DateObserver); ok {
			o.Dated(p.Correlator.Command())
		}
	}
}

func (p *Pipeline) measured(ev event.Event) {
	for _, s := range p.config.Subscribers {
		if o, ok := s.(model.DeviceObserver); ok {
			o.Measured(p.Correlator.Command(), ev)
		}
	}
}

func (p *Pipeline) interrupt() {
	p.Run.Cut = true
	for _, s := range p.config.Subscribers {
		if o, ok := s.(HoleObserver); ok {
			o.Interrupted(p.Correlator.Command(), p.Correlator.Now())
		}
	}
}
