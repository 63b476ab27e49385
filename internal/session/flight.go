package session

import (
	"fmt"
	"sync"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/recording"
)

const (
	// A step is far slower than usual if it takes this many times as long, and at least this much longer.
	slowStepFactor, slowStepExcess = 5, int64(time.Second)
	// Lesser troubles of one kind are saved at least this far apart. Each save doubles the distance, up to a day.
	firstDistance, longestDistance = int64(10 * time.Minute), int64(24 * time.Hour)
	// This many idle silences of each reason are saved before they are spaced out.
	freeIdleTimes = 3
	// Failed calls are saved at least this far apart.
	failureDistance = int64(time.Minute)
)

// A flightRecorder keeps a ring, and decides when to save it. Its methods run on the pipeline's goroutine, and
// do nothing if it is nil. Files are written on another goroutine, so that a slow disk loses no events.
type flightRecorder struct {
	ring    *recording.Ring
	log     *logger
	program string
	pid     int
	now     func() int64 // of the latest event

	used, ended bool // a process has been traced; the run's end is in the ring
	failing     bool // a call has failed in a way that may be fatal

	files     int
	latest    *save          // the latest that trouble has caused
	failure   *save          // the latest for a failed call
	unsaved   *model.Silence // the latest of a rank for which nothing was saved
	slowStep  slowStep
	slowSteps rationing
	idleTimes [model.Stopped]rationing // by reason

	mu      sync.Mutex
	waiting []*save // there is a goroutine that writes them, unless this is empty
}

// A slowStep identifies the step that was saved last, for when its trace comes.
type slowStep struct {
	process *model.Process
	start   int64
	path    string
}

// A rationing spaces out the saves for one kind of lesser trouble.
type rationing struct{ due, distance, taken int64 }

// startFlightRecorder does nothing without a collector, since the whole run is then recorded or nothing is wanted.
func (s *Session) startFlightRecorder() error {
	p := s.stages
	if s.config.RingSize <= 0 || p.exporter == nil {
		return nil
	}
	ring, err := recording.NewRing(s.config.RingSize)
	if err != nil {
		return err
	}
	ring.Restate, ring.Progress = p.Correlator.Restate, p.Correlator.Progress
	p.flight = &flightRecorder{
		ring: ring, log: p.log, program: s.start.Program, pid: s.config.PID,
		now: func() int64 { return p.Correlator.Now() - p.Correlator.Command().Date(0) },
	}
	return nil
}

// note takes each event before the pipeline does, so that a save holds the event that caused it.
func (f *flightRecorder) note(ev event.Event) {
	if f == nil {
		return
	}
	f.ring.Write(ev)
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.ProcessStart:
		f.used = true
	case *event.Failure:
		f.failing = f.failing || troubleOf(e) != ""
	case *job.End:
		f.ended = true
	}
}

// troubleOf names the trouble that a failed call means if the program does not recover, or returns "".
func troubleOf(e *event.Failure) string {
	switch {
	case naming.IsFault(e.Error):
		return "the GPU fault"
	case e.Error == naming.OutOfMemory:
		return "the lack of GPU memory"
	}
	return ""
}

// silenced returns the file for a silence that has just been found, or "". A rank that is idle while the others
// wait for it is the culprit of their hang, so its ring is saved too.
func (f *flightRecorder) silenced(s *model.Silence) string {
	switch {
	case f == nil:
	case s.IsHang():
		return f.saveFor("the hang").path
	case s.Process.Place.Size <= 1:
	case f.idleTimes[s.Reason].take(f.now(), freeIdleTimes):
		return f.saveFor("this rank's silence").path
	default:
		f.unsaved = s
	}
	return ""
}

// take reports whether a save may be made now. The first few are free.
func (s *rationing) take(now, free int64) bool {
	s.taken++
	if s.taken <= free {
		return true
	}
	if now < s.due {
		return false
	}
	s.distance = min(max(2*s.distance, firstDistance), longestDistance)
	s.due = now + s.distance
	return true
}

func (f *flightRecorder) stepped(p *model.Process, s *model.Stretch) {
	if f == nil || s.Phase != model.Steady {
		return
	}
	usual := s.Loop.Usual
	if s.Duration() >= max(slowStepFactor*usual, usual+slowStepExcess) && f.slowSteps.take(f.now(), 0) {
		trouble := fmt.Sprintf("the slow step %d of %s (%s in place of %s)", s.Index, p, display.Duration(s.Duration()), display.Duration(usual))
		f.slowStep = slowStep{p, s.Start, f.saveFor(trouble).path}
	}
}

// fileFor returns the file for the trouble that a trace reports, or "".
func (f *flightRecorder) fileFor(t *model.Trace, command *model.Process) string {
	switch {
	case f == nil:
	case t.Root.Kind == model.ProcessSpan:
		if t.Process == command && f.used && command.Exit.Code != 0 {
			return f.fileForEnd(command.Exit)
		}
	case f.failing && fatalFailureIn(t) != "":
		if f.failure == nil || f.now()-f.failure.at >= failureDistance {
			f.failure = f.saveFor(fatalFailureIn(t))
		}
		return f.failure.path
	case t.Step != nil && t.Process == f.slowStep.process && t.Step.Start == f.slowStep.start:
		return f.slowStep.path
	}
	return ""
}

func (f *flightRecorder) fileForEnd(exit job.Exit) string {
	switch {
	case !text.AskedToStop(exit):
		return f.saveFor("the crash").path
	case f.unsaved != nil && !f.unsaved.Resumed: // a launcher ends every rank once one has given up waiting
		return f.saveFor("this rank's silence").path
	}
	return ""
}

func fatalFailureIn(t *model.Trace) (trouble string) {
	t.Walk(&model.Visitor{Mark: func(_ *model.Range, m *model.Mark) {
		if trouble == "" && m.Failed() {
			trouble = troubleOf(m.Failure)
		}
	}})
	return trouble
}
