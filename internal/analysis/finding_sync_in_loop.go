package analysis

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/model"
)

var syncAdvice = advice{
	native:  "Take the wait out of the loop: look for cudaDeviceSynchronize, cudaStreamSynchronize and cudaMemcpy. Order work with streams and events, and read results less often.",
	python:  "Take the wait out of the loop: look for synchronize, for copies to the host (get, asnumpy, copy_to_host), and for float, print or an if on a GPU array.",
	pytorch: "Take the wait out of the loop: look for .item(), .cpu(), .tolist(), torch.cuda.synchronize, print and an if on a tensor. Gather results on the GPU, and read them every so many steps.",
	jax:     "Take the wait out of the loop: look for block_until_ready, device_get, and float, print or an if on an array. Read results every so many steps.",
}

// syncAdviceAtSite is for a wait whose line is known.
var syncAdviceAtSite = advice{
	native:  "Take that wait out of the loop. Order work with streams and events, and read results less often.",
	python:  "Take that wait out of the loop. Any use of a GPU array's values on the host waits, as float, print and an if do. Keep results on the GPU, and read them every so many steps.",
	pytorch: "Take that wait out of the loop. Any use of a tensor's values on the host waits, as .item(), print and an if do. Gather results on the GPU, and read them every so many steps.",
	jax:     "Take that wait out of the loop. Any use of an array's values on the host waits, as float, print and an if do. Read results every so many steps.",
}

// findSyncInLoop looks for a GPU that is idle for a tenth of its time because the host waited for it, and so
// could not queue work ahead. A blocking copy that is small, or of pinned memory, is such a wait too.
func findSyncInLoop(q *inquiry, s *subject) {
	cause, cost := model.IdleSync, idleFor(model.IdleSync)
	causes := []model.Cause{model.IdleSync}
	if s.Pageable.Count == 0 {
		causes = append(causes, model.IdleCopy)
		cost = func(u *model.Usage) int64 { return u.Idle[model.IdleSync] + u.Idle[model.IdleCopy] }
		if s.Idle[model.IdleCopy] > s.Idle[model.IdleSync] {
			cause = model.IdleCopy
		}
	}
	idle := cost(&s.Usage)
	if s.waitsConstantly() {
		idle += s.Late
	}
	if !s.repeats(s.Waits.Count, 10) || !s.costs(idle, 0.1, cause) {
		return
	}
	example := s.example(cost)
	f := Finding{
		Kind:  "sync-in-loop",
		Title: "A sync in a loop: the host waits for the GPU, which then waits for the host",
		Stake: idle,
		Evidence: fmt.Sprintf("The host waited for the GPU %s. While the host caught up, the GPU stood idle for %s.",
			s.waits(example), s.portion(idle)),
		Advice: syncAdvice[s.process.framework()],
	}
	f.accuse(s.times(causes...), cost(&s.Usage))
	if f.Stack != nil {
		f.Advice = syncAdviceAtSite[s.process.framework()]
	}
	q.foundIn(s, f, cause, example)
}

// waitsConstantly reports whether the host waits after every few launches. It then never gets ahead of the GPU,
// and can use no graph, so the waits are to blame for its late launches too.
func (s *subject) waitsConstantly() bool {
	const few = 4
	return s.Launches <= few*s.Waits.Count && 2*s.Idle[model.IdleSync] >= s.Late
}

// waits words how often the host waited, and in a loop also where it did so in the given step.
func (s *subject) waits(example *turn) string {
	text := s.often(s.Waits.Count, "time", "times")
	if rest, once := strings.CutPrefix(text, "1 time"); once {
		text = "once" + rest
	}
	if s.loop != nil && example.waitedIn != "" {
		text += ", mostly in " + quoted(example.waitedIn)
	}
	return text
}
