package session

import (
	"cmp"
	"time"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
)

// These go by the events' time.
const (
	reviewInterval = int64(time.Second)      // how often an announcer asks for the findings
	stepPatience   = int64(15 * time.Second) // how long a finding about a loop waits for the trace of a steady step
)

// An announcer chooses the findings that each exported trace takes along. A finding is announced
// when it appears, and again when its cost has doubled or halved.
type announcer struct {
	findings func() []analysis.Finding

	due       int64
	waiting   []analysis.Finding // as of the latest review
	announced map[string]int64   // for each kind, its cost then
	since     map[string]int64   // for each kind that is waiting for a step, when it began to
}

func newAnnouncer(findings func() []analysis.Finding) *announcer {
	return &announcer{findings: findings, announced: map[string]int64{}, since: map[string]int64{}}
}

// news returns the findings for a trace that is about to be exported.
// They come again for later traces until they are given to sent.
func (a *announcer) news(t *model.Trace) (news []analysis.Finding) {
	at := t.Root.End
	if at >= a.due {
		a.due, a.waiting = at+reviewInterval, a.findings()
	}
	for _, f := range a.waiting {
		before, known := a.announced[f.Kind]
		if f.Of != t.Process || known && cost(f) <= 2*before && 2*cost(f) >= before {
			continue
		}
		// Short steps have no traces of their own, so the wait must end.
		a.since[f.Kind] = cmp.Or(a.since[f.Kind], at)
		if f.PerStep == 0 || t.Step != nil && t.Step.Phase == model.Steady || at >= a.since[f.Kind]+stepPatience {
			news = append(news, f)
		}
	}
	return news
}

// sent notes that the exporter has taken a trace with these findings.
func (a *announcer) sent(news []analysis.Finding) {
	for _, f := range news {
		a.announced[f.Kind] = cost(f)
		delete(a.since, f.Kind)
	}
}

// cost is for one step if it can be, since the cost of the whole run grows though nothing changes.
func cost(f analysis.Finding) int64 { return cmp.Or(f.PerStep, f.Stake) }
