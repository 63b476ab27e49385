package playback

import "github.com/gpuspan/gpuspan/internal/correlate"

// watcherOf returns a Watcher that tells every consumer that is one, or nil if none is.
func watcherOf(consumers []Consumer) correlate.Watcher {
	var all watchers
	for _, consumer := range consumers {
		w, ok := consumer.(correlate.Watcher)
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

type watchers []correlate.Watcher

func (all watchers) Ran(p *correlate.Process, l *correlate.Launch, work *correlate.Work) {
	for _, w := range all {
		w.Ran(p, l, work)
	}
}

func (all watchers) Stalled(p *correlate.Process, l *correlate.Launch, r *correlate.Range) {
	for _, w := range all {
		w.Stalled(p, l, r)
	}
}

func (all watchers) Reached(p *correlate.Process, gpu int64) {
	for _, w := range all {
		w.Reached(p, gpu)
	}
}

func (all watchers) Switched(p *correlate.Process, at int64, on bool) {
	for _, w := range all {
		w.Switched(p, at, on)
	}
}
