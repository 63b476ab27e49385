package session

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/analysis"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestAFindingIsAnnouncedWhenItAppearsOrChangesMuch(t *testing.T) {
	own, other := new(model.Process), new(model.Process)
	finding := analysis.Finding{Kind: "starved", Of: own}
	a := newAnnouncer(func() []analysis.Finding { return []analysis.Finding{finding} })
	for i, c := range []struct {
		why        string
		perStep    int64
		trace      *model.Process
		want, sent bool
	}{
		{"the trace is of another process", 10, other, false, true},
		{"it is new", 10, own, true, false},
		{"the previous trace was dropped", 10, own, true, true},
		{"it has changed little", 19, own, false, true},
		{"it has doubled", 21, own, true, true},
		{"it has halved", 10, own, true, true},
	} {
		finding.PerStep, finding.Stake = c.perStep, 100<<i
		news := a.news(&model.Trace{Process: c.trace, Root: &model.Range{End: int64(i) * reviewInterval}, Step: &model.Stretch{Phase: model.Steady}})
		if len(news) > 0 != c.want {
			t.Errorf("%s, and the news are %v", c.why, news)
		}
		if c.sent {
			a.sent(news)
		}
	}
}

func TestAFindingAboutALoopWaitsAWhileForAStep(t *testing.T) {
	a := newAnnouncer(func() []analysis.Finding { return []analysis.Finding{{Kind: "launch-bound", PerStep: 1}} })
	early, late := a.news(&model.Trace{Root: &model.Range{End: 1}}), a.news(&model.Trace{Root: &model.Range{End: 1 + stepPatience}})
	if len(early) != 0 || len(late) != 1 {
		t.Errorf("the first window got %v, and the later one %v", early, late)
	}
}
