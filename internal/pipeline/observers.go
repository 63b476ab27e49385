package pipeline

import "github.com/gpuspan/gpuspan/internal/model"

// subscribersThatAre returns the subscribers that implement T.
func subscribersThatAre[T any](subscribers []Subscriber) (all []T) {
	for _, s := range subscribers {
		if o, ok := s.(T); ok {
			all = append(all, o)
		}
	}
	return all
}

// observerOf returns an Observer that tells every subscriber that is one, or nil if none is.
func observerOf(subscribers []Subscriber) model.Observer {
	all := observers(subscribersThatAre[model.Observer](subscribers))
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return all
}

type observers []model.Observer

func (all observers) Ran(p *model.Process, l *model.Launch, work *model.Work) {
	for _, o := range all {
		o.Ran(p, l, work)
	}
}

func (all observers) Stalled(p *model.Process, s *model.Stall, r *model.Range) {
	for _, o := range all {
		o.Stalled(p, s, r)
	}
}

func (all observers) Reached(p *model.Process, gpu int64) {
	for _, o := range all {
		o.Reached(p, gpu)
	}
}

func (all observers) Switched(p *model.Process, at int64, on bool) {
	for _, o := range all {
		o.Switched(p, at, on)
	}
}

type stepObservers []model.StepObserver

func (all stepObservers) Stepped(p *model.Process, s *model.Stretch) {
	for _, o := range all {
		o.Stepped(p, s)
	}
}

type silenceObservers []model.SilenceObserver

func (all silenceObservers) Silenced(s *model.Silence) {
	for _, o := range all {
		o.Silenced(s)
	}
}
