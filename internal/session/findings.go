package session

import (
	"cmp"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
)

// reviewInterval is how often an announcer asks for the findings, by the events' time.
const reviewInterval = int64(time.Second)

// An announcer chooses the findings that each exported trace takes along. A finding is announced
// when it appears, and again when its cost has doubled or halved.
type announcer struct {
	findings func() []analysis.Finding

	due       int64
	waiting   []analysis.Finding // as of the latest review
	announced map[string]int64   // for each kind, its cost then
}

// news returns the findings for a trace of p that is about to be exported, and that ended at the given time.
// They come again for later traces until they are given to sent.
func (a *announcer) news(p *model.Process, at int64) (news []analysis.Finding) {
	if at >= a.due {
		a.due, a.waiting = at+reviewInterval, a.findings()
	}
	for _, f := range a.waiting {
		before, known := a.announced[f.Kind]
		if f.Of == p && (!known || cost(f) > 2*before || 2*cost(f) < before) {
			news = append(news, f)
		}
	}
	return news
}

// sent notes that the exporter has taken a trace with these findings.
func (a *announcer) sent(news []analysis.Finding) {
	if a.announced == nil {
		a.announced = map[string]int64{}
	}
	for _, f := range news {
		a.announced[f.Kind] = cost(f)
	}
}

// cost is for one step if it can be, since the cost of the whole run grows though nothing changes.
func cost(f analysis.Finding) int64 { return cmp.Or(f.PerStep, f.Stake) }
