package collectives

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// maxExchanges bounds the exchanges that wait for their stretch, and maxKinds the kinds whose fastest times are kept,
// and maxSizes the sizes of each.
const maxExchanges, maxKinds, maxSizes = 1 << 18, 1 << 12, 32

// exchanges holds the runs of collectives until their stretch is finished.
type exchanges struct {
	waiting  []model.Exchange
	unsorted bool
	fastest  map[kind][]record
	series   map[seriesKey]series
}

// Collectives of one kind do the same between the same ranks.
type kind struct {
	channel
	name string
}

// A record is the least time that a collective of one kind and size has taken.
type record struct {
	bytes uint64
	ns    int64
}

// Ran takes a piece of the work of l.
func (t *Table) Ran(l *model.Launch, w *model.Work) {
	c := l.CollectiveOf(w)
	if c == nil {
		return
	}
	e := model.Exchange{Collective: c, Replay: l.Replay, InGraph: w.Node != nil, Launched: l.Time, Duration: w.End - w.Start}
	x := &t.exchanges
	if len(x.waiting) < maxExchanges {
		x.unsorted = x.unsorted || len(x.waiting) > 0 && inOrder(x.waiting[len(x.waiting)-1], e) > 0
		x.waiting = append(x.waiting, e)
	}
	for call := range c.Calls() {
		of := call.Communicator
		if !e.InGraph && (of.Finished == nil || of.Finished.Time <= call.Time) {
			of.Finished = call
		}
	}
}

// inOrder gives exchanges an order that does not depend on that of CUPTI's records.
func inOrder(a, b model.Exchange) int {
	return cmp.Or(cmp.Compare(a.Launched, b.Launched), cmp.Compare(a.Time, b.Time))
}

// Finish gives s its Exchanges and its Job. The work of its launches must have been reported.
func (t *Table) Finish(s *model.Stretch) {
	x := &t.exchanges
	if len(x.waiting) == 0 {
		return
	}
	if x.unsorted {
		slices.SortFunc(x.waiting, inOrder)
		x.unsorted = false
	}
	n, _ := slices.BinarySearchFunc(x.waiting, s.To, func(e model.Exchange, to int64) int { return cmp.Compare(e.Launched, to) })
	s.Exchanges, x.waiting = x.waiting[:n:n], x.waiting[n:]
	for i := range s.Exchanges {
		x.noteTime(&s.Exchanges[i])
	}
	if s.Loop != nil {
		s.Job = t.identify(s.Exchanges)
	}
}

// noteTime sets e.Transfer. A rank that always waits in one collective seldom waits in the next too, so other sizes count:
// a transfer takes no longer than a larger one, and no longer for each byte than a smaller one.
func (x *exchanges) noteTime(e *model.Exchange) {
	if x.fastest == nil || len(x.fastest) >= maxKinds {
		x.fastest = map[kind][]record{}
	}
	_, bytes := e.Total()
	key := kind{channelOf(e.Collective), e.Name()}
	records, least, known := x.fastest[key], float64(e.Duration), false
	for i := range records {
		r := &records[i]
		if r.bytes == bytes {
			r.ns, known = min(r.ns, e.Duration), true
		}
		least = min(least, float64(r.ns)*max(float64(bytes)/float64(max(r.bytes, 1)), 1))
	}
	if !known && len(records) < maxSizes {
		x.fastest[key] = append(records, record{bytes, e.Duration})
	}
	e.Transfer = int64(least)
}

// A seriesKey names a channel or, with a sequence number, the runs of one collective in a graph.
type seriesKey struct {
	channel
	captured uint64
}

// A series is the part of a channel that lies in one step.
type series struct{ before, count uint64 }

// The scopes, from the least to the most suitable for identifying a step.
const (
	someRanks = iota + 1
	twoRanks
	allRanks
)

func (t *Table) scopeOf(c *model.Collective) int {
	switch {
	case c.Op.HasPeer():
		return twoRanks
	case c.Communicator.Size == t.process.Place.Size:
		return allRanks
	}
	return someRanks
}

// identify names a step by the numbers of its collectives. It uses those in which all ranks take part, if there are any.
// Otherwise it relies on the ranks running the same program: the stages of a pipeline pass each other equally
// many messages, and other ranks make equally many calls, each in communicators of its own.
//
// Ranks may not agree on where in a turn their steps begin. But k consecutive numbers hold exactly one multiple of k,
// so the steps that hold the same multiple count as one.
func (t *Table) identify(all []model.Exchange) model.JobStep {
	job := t.job()
	scope := t.collect(all)
	if job == 0 || scope == 0 {
		return model.JobStep{Job: job}
	}
	var sum series
	step := model.JobStep{Job: job, Number: math.MaxUint64}
	for _, s := range t.exchanges.series {
		sum.before, sum.count = sum.before+s.before, sum.count+s.count
		step.Number = min(step.Number, s.turn())
	}
	if scope == twoRanks { // the first and last stages have fewer channels than the others
		step.Key = job.Derive(twoRanks, step.Number)
		return step
	}
	step.Number = sum.turn()
	step.Key = job.Derive(uint64(scope), step.Number, sum.count, t.exchanges.graphs())
	return step
}

// turn returns the n for which n × count is among the series' numbers, if those are counted from 0.
func (s series) turn() uint64 { return (s.before + s.count - 1) / s.count }

// graphs tells apart steps that replay different graphs, since each graph's replays are numbered from 1.
func (x *exchanges) graphs() (sum uint64) {
	for key := range x.series {
		sum += key.captured
	}
	return sum
}

// collect fills t.exchanges.series with the series of the most suitable scope, and returns that scope. It returns 0 if
// there is none, or if some of the numbers are unknown.
func (t *Table) collect(all []model.Exchange) (scope int) {
	x := &t.exchanges
	if x.series == nil {
		x.series = map[seriesKey]series{}
	}
	for i := range all {
		e := &all[i]
		if !e.Identified() {
			return 0
		}
		for c := range e.Calls() {
			own := t.scopeOf(c)
			if own > scope {
				scope = own
				clear(x.series)
			}
			if own < scope {
				continue
			}
			key, number := seriesKey{channel: channelOf(c)}, c.Sequence
			if e.InGraph {
				key.captured, number = c.Sequence, e.Replay
			}
			s, seen := x.series[key]
			if !seen || number-1 < s.before {
				s.before = number - 1
			}
			x.series[key] = series{s.before, s.count + 1}
		}
	}
	return scope
}

// job returns what all ranks of the job have in common, or 0. The communicator of all ranks is better than the job's id,
// because a job that is started again in one allocation has the same id, and numbers its collectives anew.
func (t *Table) job() model.SpanID {
	p := t.process
	id := p.Job.ID(p.Place)
	switch {
	case !p.Place.Ranked || p.Place.Size < 2:
		return 0
	case t.world != nil:
		return model.SpanID(t.world.ID).Derive(1)
	case id != "":
		return model.SpanID(naming.Hash(id)).Derive(2)
	}
	return 0
}
