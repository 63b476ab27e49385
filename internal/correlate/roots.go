package correlate

import (
	"hash/maphash"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// roots numbers a process's traces by name, and draws their lots.
type roots struct {
	job    model.SpanID
	series map[seriesKey]*series
	others uint64 // roots whose names did not fit
}

// A seriesKey has only a hash of the name, which may be long.
type seriesKey struct {
	name   uint64
	window bool
}

var nameSeed = maphash.MakeSeed()

type series struct {
	hash  model.SpanID
	count uint64
}

func newRoots(p *process) roots {
	r := roots{job: p.seed, series: map[seriesKey]*series{}}
	// Ranks on other hosts have other seeds.
	if id := p.Job.ID(p.Place); id != "" || p.Place.Ranked {
		r.job = model.SpanID(naming.Hash(id))
	}
	return r
}

func (r *roots) nextRoot(root *rangeNode) (sequence, lot uint64) {
	key := seriesKey{maphash.String(nameSeed, root.Name), root.Kind == model.Window}
	s := r.series[key]
	if s == nil {
		s = &series{hash: r.job.Derive(naming.Hash(root.Name))}
		if key.window {
			s.hash = s.hash.Derive(1)
		}
		if len(r.series) < maxNames {
			r.series[key] = s
		} else {
			s.count = r.others
			r.others++
		}
	}
	s.count++
	return s.count - 1, uint64(s.hash.Derive(s.count))
}
