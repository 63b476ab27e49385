package playback

import "github.com/gpuspan/gpuspan/internal/model"

// watcherOf returns a Watcher that tells every consumer that is one, or nil if none is.
func watcherOf(consumers []Consumer) model.Observer {
	var all watchers
	for _, consumer := range consumers {
		w, ok := consumer.(model.Observer)
		if ok {
			all = append(all, w)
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

type watchers []model.Observer

func (all watchers) Ran(p *model.Process, l *model.Launch, work *model.Work) {
	for _, w := range all {
		w.Ran(p, l, work)
	}
}

func (all watchers) Stalled(p *model.Process, l *model.Stall, r *model.Range) {
	for _, w := range all {
		w.Stalled(p, l, r)
	}
}

func (all watchers) Reached(p *model.Process, gpu int64) {
	for _, w := range all {
		w.Reached(p, gpu)
	}
}

func (all watchers) Switched(p *model.Process, at int64, on bool) {
	for _, w := range all {
		w.Switched(p, at, on)
	}
}
