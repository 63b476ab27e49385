package correlate

import (
	"hash/maphash"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// roots numbers a process's traces by name, and gives each its sample key.
type roots struct {
	job    model.SpanID // the same on every rank of a job
	series map[seriesKey]*series
	others uint64 // the number of roots whose names did not fit in series
}

// A seriesKey has only a hash of the name, which may be long.
type seriesKey struct {
	name   uint64
	window bool
}

var nameSeed = maphash.MakeSeed()

// A series is the roots that share a name.
type series struct {
	hash  model.SpanID
	count uint64
}

func newRoots(p *model.Process, seed model.SpanID) roots {
	r := roots{job: seed, series: map[seriesKey]*series{}}
	// Ranks on other hosts have other seeds, so they go by the job's id.
	id := p.Job.ID(p.Place)
	if id != "" || p.Place.Ranked {
		r.job = model.SpanID(naming.Hash(id))
	}
	return r
}

// next returns [model.Trace.Sequence] and [model.Trace.SampleKey] for another root.
func (r *roots) next(root *model.Range) (sequence, sampleKey uint64) {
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
