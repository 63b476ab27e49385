package analysis

import (
	"fmt"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// hostWas says what the host is doing while the GPU is idle for each cause.
var hostWas = [model.Causes]string{
	model.IdleLaunch:  "launching short kernels",
	model.IdleSync:    "catching up after waiting for the GPU",
	model.IdleHost:    "away from CUDA",
	model.IdleCompile: "loading or compiling code",
	model.IdleAlloc:   "allocating or freeing memory",
	model.IdleCopy:    "in blocking copies",
	model.IdlePeer:    "waiting for another process",
}

// Bound returns a sentence or two on what limits the run's speed, to show when there is no finding.
// It is empty if there was no GPU work.
func (w *Watch) Bound() string {
	var busiest *part
	for _, p := range w.parts() {
		if p.usesGPU && (busiest == nil || p.whole > busiest.whole) {
			busiest = p
		}
	}
	if busiest == nil {
		return ""
	}
	exit, ended := w.exits[busiest.Job]
	serving := &busiest.serving
	switch {
	case busiest.main != nil && busiest.main.Steady.Sum >= workingTime(&serving.Usage):
		return boundOfLoop(busiest.main, &busiest.loops[busiest.main.Number].after) + busiest.boundOfWork()
	case serving.count > 0:
		return boundOfServer(serving)
	case ended && exit.Code != 0 && !busiest.settled:
		return "The run ended before it reached a steady state, so its speed is not judged."
	}
	i := slices.IndexFunc(w.loops.Timelines(), func(t *stats.Timeline) bool { return t.Process == busiest.Process })
	if i < 0 {
		return ""
	}
	return boundOfScript(&w.loops.Timelines()[i].Total)
}

func boundOfLoop(l *stats.Loop, after *stretches) string {
	u, whole := &l.Usage, l.Steady.Sum
	queued := u.Idle[model.IdleLaunch] - u.Late
	text := fmt.Sprintf("The GPU is busy for only %s of a step. For most of the rest the host is %s.", display.Share(u.Busy, whole), hostWas[largestCause(u)])
	if reaches(u.Busy+queued, 0.7, whole) && reaches(u.Busy, 0.5, whole) {
		text = fmt.Sprintf("The steps are bound by the GPU, which is busy for %s of each%s.", display.Share(u.Busy, whole), busyWith(u))
		if reaches(queued, 0.05, whole) {
			text += fmt.Sprintf(" Another %s goes on the tiny gaps between kernels that are already queued.", display.Share(queued, whole))
		}
	}
	if reaches(after.IdleTime(), 0.2, whole+after.time) {
		text += fmt.Sprintf(" Outside the steps the GPU stood idle for %s after the warm-up, mostly while the host was %s.",
			display.Duration(after.IdleTime()), hostWas[largestCause(&after.Usage)])
	}
	return text
}

// busyWith returns a clause on what keeps the GPU busy, unless that is kernels.
func busyWith(u *model.Usage) string {
	switch max(u.Kernels.Time, u.Collectives.Time, u.Copies.Time) {
	case u.Kernels.Time:
		return ""
	case u.Collectives.Time:
		return ", mostly with collectives"
	}
	return ", mostly with copies"
}

func boundOfServer(s *stretches) string {
	working := workingTime(&s.Usage)
	text := fmt.Sprintf("While the host fed it work for requests, the GPU was busy for %s of the time%s.", display.Share(s.Busy, working), busyWith(&s.Usage))
	if reaches(s.Idle[model.IdleHost], 0.2, s.time) {
		text += fmt.Sprintf(" For %s of the %s of serving the host was away from CUDA, as a server is that waits for work.",
			display.Share(s.Idle[model.IdleHost], s.time), display.Duration(s.time))
	}
	return text
}

func boundOfScript(u *model.Usage) string {
	idle := u.IdleTime()
	whole := u.Busy + idle
	if u.Busy >= idle {
		return fmt.Sprintf("The run is bound by the GPU, which was busy for %s of the %s from its first work to its last%s.",
			display.Share(u.Busy, whole), display.Duration(whole), busyWith(u))
	}
	cause := largestCause(u)
	text := fmt.Sprintf("The GPU stood idle for %s of the %s from its first work to its last, mostly while the host was %s.",
		display.Share(idle, whole), display.Duration(whole), hostWas[cause])
	if cause == model.IdleHost || cause == model.IdleCompile {
		text += " No steady loop was found, so that may be start-up, which a longer run would pay only once."
	}
	return text
}
