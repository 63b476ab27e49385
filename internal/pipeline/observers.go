package pipeline

import "github.com/gpuspan/gpuspan/internal/model"

// observerOf returns an Observer that tells every subscriber that is one, or nil if none is.
func observerOf(subscribers []Subscriber) model.Observer {
	var all observers
	for _, s := range subscribers {
		o, ok := s.(model.Observer)
		if ok {
			all = append(all, o)
		}
	}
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

func stepObserversOf(subscribers []Subscriber) (all stepObservers) {
	for _, s := range subscribers {
		if o, ok := s.(model.StepObserver); ok {
			all = append(all, o)
		}
	}
	return all
}

func (all stepObservers) Stepped(p *model.Process, s *model.Stretch) {
	for _, o := range all {
		o.Stepped(p, s)
	}
}

type silenceObservers []model.SilenceObserver

func silenceObserversOf(subscribers []Subscriber) (all silenceObservers) {
	for _, s := range subscribers {
		if o, ok := s.(model.SilenceObserver); ok {
			all = append(all, o)
		}
	}
	return all
}

func (all silenceObservers) Silenced(s *model.Silence) {
	for _, o := range all {
		o.Silenced(s)
	}
}
