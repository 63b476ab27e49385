package page

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
)

// watchdogLane stands for a thread, so that each process's silences get a lane of their own.
var watchdogLane = &model.Thread{Name: "no progress"}

// Silenced implements [model.SilenceObserver]. A silence becomes an item once its length is known.
func (t *Timeline) Silenced(s *model.Silence) {
	if !s.Over {
		return
	}
	look := style{Name: "silence", Kind: "silence", Detail: analysis.DescribeSilence(s) + "."}
	if s.IsHang() {
		look.Name, look.Alarm = "hang", true
	}
	var stack *event.Stack
	key := styleKey{style: look}
	if len(s.Threads) > 0 {
		stack, key.after = s.Threads[0].Stack, s.Threads[0].Stale
	}
	it := t.itemOf(trackKey{process: t.process(s.Process), thread: watchdogLane}, t.styles.of(key, stack), s.Since, s.Until)
	t.add(&it)
}

// linkSilence leads to the silence of a process that begins nearest to a time.
func (g *guide) linkSilence(p *process, at int64) *link {
	l := g.newLink(link{from: at, to: g.last})
	g.search(l, p, at, g.last, func(it *item, key *styleKey) (int64, bool) { return abs(it.start - at), key.Kind == "silence" })
	return l
}
