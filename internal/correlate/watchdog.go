package correlate

import (
	"cmp"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file notices when a process stops making progress, and when it goes on. docs/hangs.md has the rules.

const (
	// Watermarks come several times a second while the agent runs. After a longer break the agent was stopped
	// too, so only usualTick of that break counts as silence.
	longestTick = int64(time.Second)
	usualTick   = int64(250 * time.Millisecond)
	// A process that is being ended unwinds its ranges. So if nothing new begins, it must live on for
	// unwindTime before its progress counts as resumed.
	unwindTime = int64(2 * time.Second)
	// reviewTime is how often a silence that is no hang is judged again.
	reviewTime = int64(time.Second)

	silenceSalt = 0x51_1E_4C_E0
)

// A watchdog follows one process's progress.
type watchdog struct {
	pace
	progress int64 // when the process last made any
	begun    int64 // when it last began a launch or a range
	leaders  int   // the number of living threads that have leads set
	stopped  bool
	waits    [3]int64 // when the latest waits that have returned began, from the oldest

	tick     int64 // the time of the latest watermark
	counted  int64 // progress, as of that watermark
	quiet    int64 // how much of the time since then counts
	silence  *model.Silence
	reviewed int64
	stirred  int64 // when progress was first seen after the silence, or 0
}

// A threadProgress is the watchdog's part of a thread.
type threadProgress struct {
	// leads says that the thread has launched a kernel, or begun a step or a request. Once a process has such
	// threads, the others do not count, so that a heartbeat or a logger hides no hang.
	leads     bool
	stack     *event.Stack // the latest that a call had
	stackTime int64
}

func (w *watchdog) lead(t *thread) {
	if !t.progress.leads {
		t.progress.leads = true
		w.leaders++
	}
}

func (w *watchdog) endThread(t *thread) {
	if t.progress.leads {
		w.leaders--
	}
}

// moved takes anything that a thread does.
func (w *watchdog) moved(t *thread, at int64) {
	if t.progress.leads || w.leaders == 0 {
		w.progress = max(w.progress, at)
	}
}

func (w *watchdog) called(t *thread, e *event.Call) {
	if e.Stack != nil {
		t.progress.stack, t.progress.stackTime = e.Stack, e.Time
	}
	if computes(e.Op) {
		w.lead(t)
		w.begun = e.Time
	}
	w.moved(t, e.Time)
}

func (w *watchdog) returned(t *thread, e *event.Return) {
	op, since := t.callOp()
	if isSync(op) {
		w.waits = [...]int64{w.waits[1], w.waits[2], since}
	}
	w.moved(t, e.Time)
}

// lost counts lost events, since only a process that is busy loses any.
func (w *watchdog) lost(e *event.Loss) { w.progress = max(w.progress, e.Time) }

// ran counts the end of a kernel, since the GPU may be far behind the host.
func (w *watchdog) ran(e *event.Work) {
	if computes(e.Op) {
		w.progress = max(w.progress, min(e.End, e.Time))
	}
}

// isTurn reports whether r is the outermost range of a step or a request, by its name.
func isTurn(r *rangeNode) bool {
	return r.stepRole.isTurn || r.isRequest() && !r.Proxy && (r.parent == nil || r.parent.Proxy || !r.parent.isRequest())
}

func (w *watchdog) rangeBegan(r *rangeNode) {
	if isTurn(r) {
		w.lead(r.thread)
	}
	w.moved(r.thread, r.Start)
	if r.Source == naming.Program && w.progress == r.Start {
		w.begun = r.Start
	}
}

func (p *process) watchRangeEnd(r *rangeNode) {
	w := &p.watchdog
	if r.Unfinished {
		return
	}
	w.moved(r.thread, r.End)
	// A range around the whole program takes a while to become a container.
	outermost := !r.parent.holdsChildren() || r.parent.Proxy || !w.known() && r.parent.parent == nil
	if (outermost || isTurn(r)) && r.Source == naming.Program && !r.Proxy && !r.Incomplete && len(r.Name) <= maxBriefName {
		w.addRange(p.patternOf(r), r.End-r.Start, isTurn(r))
	}
}

func (p *process) patternOf(r *rangeNode) string {
	return p.run.names.brief(p.run.names.pattern(r.Label))
}

// chosenLimit returns the user's limit on a silence, or 0.
func (p *process) chosenLimit() int64 { return cmp.Or(int64(p.run.config.HangAfter), p.Job.HangAfter) }

func (p *process) silenceLimit() int64 {
	if p.chosenLimit() > 0 {
		return p.chosenLimit()
	}
	return p.watchdog.patience()
}

// watch is called at each watermark.
func (p *process) watch() {
	w := &p.watchdog
	w.step = cmp.Or(w.step, p.steps.Pace()) // a loop is known some time before its steps are passed on
	// A limit that the user has chosen may be shorter than the time for which a loop must last to be believed.
	w.repeated = w.repeated || p.chosenLimit() > 0 && p.steps.SuspectsLoop()
	elapsed := p.now - max(w.tick, w.progress)
	if w.progress != w.counted {
		w.counted, w.quiet = w.progress, 0
	}
	w.tick = p.now
	switch {
	case p.capture.Paused() || p.run.suspended:
		w.quiet = 0
	case p.capture.Off(): // between the budget's capture periods, launches cannot be seen
	case elapsed > longestTick:
		w.quiet += usualTick
	default:
		w.quiet += max(elapsed, 0)
	}

	s := w.silence
	switch {
	case s != nil && w.progress > s.Since:
		w.stirred = cmp.Or(w.stirred, w.progress)
		if w.begun > s.Since || p.now-w.stirred >= unwindTime {
			p.endSilence(w.stirred, true)
		}
	case s != nil && p.capture.Paused():
		p.endSilence(p.now, false)
	case s != nil:
		s.Until = p.now
		if !s.IsHang() && w.quiet >= s.Limit && p.now-w.reviewed >= reviewTime {
			p.reviewSilence()
		}
	case w.known() && w.quiet >= cmp.Or(p.chosenLimit(), minHangAfter) && w.quiet >= p.silenceLimit():
		p.beginSilence(p.evidence())
	}
}

// reviewSilence replaces a silence that has become a hang.
func (p *process) reviewSilence() {
	p.watchdog.reviewed = p.now
	s := p.evidence()
	if s.IsHang() {
		p.endSilence(p.now, false)
		p.beginSilence(s)
	}
}

func (p *process) beginSilence(s *model.Silence) {
	s.Ref, s.Link = rootRef(p.Job.Seed, p.seed.Derive(silenceSalt, uint64(s.Found))), p.ref
	s.Sampled = p.run.caller.wants(model.TraceID{}) // as for the process's span: unless no trace is
	p.watchdog.silence, p.watchdog.reviewed = s, p.now
	p.run.announce(s)
}

// endSilence does nothing if there is no silence.
func (p *process) endSilence(at int64, resumed bool) {
	w := &p.watchdog
	s := w.silence
	if s == nil {
		return
	}
	s.Until, s.Over, s.Resumed = max(cmp.Or(w.stirred, at), s.Found), true, resumed
	if resumed && s.IsHang() && s.Reason != model.Stopped {
		w.survived = max(w.survived, s.Duration())
	}
	w.silence, w.stirred = nil, 0
	p.run.announce(s)
}

func (c *Correlator) announce(s *model.Silence) {
	if c.Silences != nil {
		c.Silences.Silenced(s)
	}
}

func (c *Correlator) stop(e *job.Stop) {
	p := c.processes[e.Process]
	switch {
	case e.Process == 0:
		c.suspended = e.Stopped
	case p != nil:
		p.watchdog.stopped = e.Stopped
	}
}

func (p *process) restorePace(e *job.Pace) {
	p.watchdog.restore(e)
	p.watchdog.progress = max(p.watchdog.progress, e.Time)
}

// restatePace returns the events that tell another watchdog what this one knows.
func (p *process) restatePace() (events []event.Event) {
	w := &p.watchdog
	if w.known() {
		h := event.Header{Process: p.number, Time: w.progress}
		events = append(events, &job.Pace{Header: h, Step: w.step, Survived: w.survived, Ranges: w.stepRanges()})
	}
	if w.stopped {
		events = append(events, &job.Stop{Header: event.Header{Process: p.number, Time: p.now}, Stopped: true})
	}
	if p.run.suspended {
		events = append(events, &job.Stop{Header: event.Header{Time: p.now}, Stopped: true})
	}
	return events
}

// Progress returns the time of the progress that a flight recorder must keep. That is the earliest among the
// latest progress of the processes that may be about to hang. If there are none, it is the latest of any process.
func (c *Correlator) Progress() int64 {
	latest, earliest := c.endedProgress, int64(0)
	for _, p := range c.processes {
		w := &p.watchdog
		latest = max(latest, w.progress)
		if w.known() && w.silence == nil && !p.capture.Paused() {
			earliest = min(cmp.Or(earliest, w.progress), w.progress)
		}
	}
	return cmp.Or(earliest, latest)
}

// A Quiet is a process that the watchdog has seen no progress of for a while, or takes to be stopped.
type Quiet struct {
	Process uint32
	PID     int
	Stopped bool
}

// Quiet returns the watched processes that have been silent for at least the given time, and those that are taken to be stopped.
func (c *Correlator) Quiet(least time.Duration) (quiet []Quiet) {
	for _, p := range c.running() {
		w := &p.watchdog
		if w.stopped || w.known() && c.now-w.progress >= int64(least) {
			quiet = append(quiet, Quiet{p.number, p.PID, w.stopped})
		}
	}
	return quiet
}
