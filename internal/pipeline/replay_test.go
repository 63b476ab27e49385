package pipeline

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func play(t *testing.T, paths []string, subscribers ...Subscriber) *stats.Recordings {
	t.Helper()
	readers, err := recording.Open(paths)
	if err != nil {
		t.Fatal(err)
	}
	result, err := ReplayRecordings(readers, correlate.Config{}, func() {}, subscribers...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

type counter struct {
	observers
	work uint64
}

func (*counter) Add(*model.Trace) {}

func (c *counter) Ran(*model.Process, *model.Launch, *model.Work) { c.work++ }

func TestEveryObserverIsTold(t *testing.T) {
	var first, second counter
	result := play(t, []string{"../../test/testdata/cupy.gpuspan"}, &first, &second)
	if first.work == 0 || first.work != result.Ledger.Work || second.work != first.work {
		t.Errorf("they saw %d and %d of %d operations", first.work, second.work, result.Ledger.Work)
	}
}

// A script is a Source of events in memory, which ends with err.
type script struct {
	events []event.Event
	err    error
}

func (s *script) Next() (event.Event, error) {
	if len(s.events) == 0 {
		return nil, s.err
	}
	e := s.events[0]
	s.events = s.events[1:]
	return e, nil
}

func TestInputsAreReplayedSideBySide(t *testing.T) {
	const period = 10 * time.Millisecond
	var latest, lead int64
	var inputs []Input
	for range 3 {
		s := eventtest.Started()
		for range 100 {
			s.In("step", func() { s.Sleep(period) })
		}
		p := New(Config{Warn: func(warning string) { t.Error(warning) }, Handled: func(e event.Event) {
			latest = max(latest, e.Head().Time)
			lead = max(lead, latest-e.Head().Time)
		}})
		inputs = append(inputs, Input{&script{s.Events, io.EOF}, p})
	}
	if err := Replay(func() {}, inputs...); err != nil {
		t.Fatal(err)
	}
	if lead > int64(stats.MaxLead+period) {
		t.Errorf("one input was %v ahead", time.Duration(lead))
	}
	for _, in := range inputs {
		l := in.Pipeline.Correlator.Ledger()
		if l.Ranges != 100 || in.Pipeline.Run.Duration == 0 {
			t.Errorf("got %d ranges, and %+v", l.Ranges, in.Pipeline.Run)
		}
	}
}

func TestWarningsDamageHolesAndErrorsArePassedOn(t *testing.T) {
	s := eventtest.Started()
	s.Emit(&event.Notice{Text: "quiet"}, &event.Notice{Text: "loud", Warning: true}, &event.Loss{Reason: event.LostStrings, Count: 3}, &job.Break{})
	var warnings []string
	p := New(Config{Warn: func(warning string) { warnings = append(warnings, warning) }})
	err := Replay(func() {}, Input{&script{s.Events, io.ErrClosedPipe}, p})
	if !errors.Is(err, io.ErrClosedPipe) || !slices.Equal(warnings, []string{"loud"}) || p.Run.Damage[event.LostStrings] != 3 || !p.Run.Cut {
		t.Errorf("got %v, %q and %+v", err, warnings, p.Run)
	}
}
