package metrics

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxRankSeries bounds the series of ranks, and those of their collectives. Further ones are left out.
const maxRankSeries = 1000

// ranks holds the sums of the processes that communicate.
type ranks struct {
	steps       map[rankKey]*rankSums
	collectives map[collectiveKey]*collectiveSums
}

// A rankKey has the job's key, because it tells jobs apart even if they have no id.
type rankKey struct {
	rank int
	job  model.SpanID
}

type rankSums struct{ steps, own, waiting int64 }

type collectiveKey struct {
	rank int
	name string
}

type collectiveSums struct{ count, time, bytes int64 }

// sumsOf returns the value for a key, and makes it if need be. If there is no room, nothing keeps that value.
func sumsOf[K comparable, V any](m *map[K]*V, key K) *V {
	sums := (*m)[key]
	if sums == nil {
		sums = new(V)
		if len(*m) < maxRankSeries {
			lazy.Set(m, key, sums)
		}
	}
	return sums
}

func (r *ranks) add(p *model.Process, s *model.Stretch) {
	for i := range s.Exchanges {
		e := &s.Exchanges[i]
		_, bytes := e.Total()
		sums := sumsOf(&r.collectives, collectiveKey{rank(p), e.Name()})
		sums.count, sums.time, sums.bytes = sums.count+1, sums.time+e.Duration, sums.bytes+int64(bytes)
	}
	if s.Phase == model.Steady && p.Place.Ranked && s.Collectives.Count > 0 {
		sums := sumsOf(&r.steps, rankKey{rank(p), s.Job.Job})
		sums.steps, sums.own, sums.waiting = sums.steps+1, sums.own+s.Own(), sums.waiting+s.OnPeers()
	}
}

func (m *Meter) collectRanks(c *collection) {
	steps := counter[int64]{m: m, c: c, name: "gpuspan.rank.steps", scale: 1}
	own := counter[float64]{m: m, c: c, name: "gpuspan.rank.own", scale: 1e9}
	waiting := counter[float64]{m: m, c: c, name: "gpuspan.rank.waiting", scale: 1e9}
	for key, sums := range m.ranks.steps {
		attributes := withRank(key.rank, optional("gpuspan.job.key", key.job.Text()))
		steps.set(sums.steps, attributes...)
		own.set(sums.own, attributes...)
		waiting.set(sums.waiting, attributes...)
	}
	steps.finish("A rank's steady steps that have collectives.", "{step}")
	own.finish("The time in those steps that the rank spent on its own work, on the host or on the GPU.", "s")
	waiting.finish("The time in those steps in which its GPU ran nothing but collectives, or waited for another rank.", "s")

	count := counter[int64]{m: m, c: c, name: "gpuspan.collective.runs", scale: 1}
	time := counter[float64]{m: m, c: c, name: "gpuspan.collective.time", scale: 1e9}
	bytes := counter[int64]{m: m, c: c, name: "gpuspan.collective.bytes", scale: 1}
	for key, sums := range m.ranks.collectives {
		attributes := withRank(key.rank, []attribute.KeyValue{attribute.String("gpuspan.collective.operation", key.name)})
		count.set(sums.count, attributes...)
		time.set(sums.time, attributes...)
		bytes.set(sums.bytes, attributes...)
	}
	count.finish("Collectives that have run.", "{collective}")
	time.finish("Their time on the GPU, with the wait for the last rank.", "s")
	bytes.finish("The sizes of their messages.", "By")
}
