package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// findHang concludes from the watchdog's evidence which process holds the others up.
func findHang(q *inquiry) {
	together := q.silences.worstHang()
	if together == nil {
		return
	}
	groups := membersOf(together)
	v := judgeHang(together, groups)
	culprit := v.culprit
	f := Finding{
		Kind: "hang", Title: "A hang: progress stopped in the middle of work", Evidence: v.evidence, Advice: v.advice, endless: !culprit.Resumed,
		Of: culprit.Process, Process: culprit.Process.String(), Rank: rankOf(culprit.Process), At: culprit.Process.Date(culprit.Since) - q.origin,
	}
	for _, s := range together {
		f.Stake = max(f.Stake, s.Duration())
	}
	if v.onlyWaits {
		b := findBystander(q.processes, together, groups)
		if b != nil {
			b.blame(&f, q)
			q.findings = append(q.findings, f)
			return
		}
		f.Evidence += describeWitnesses(q.processes, together, culprit)
	}
	if culprit.Resumed {
		f.Evidence += " Progress resumed after " + display.Duration(culprit.Duration()) + "."
	}
	if len(culprit.Threads) > 0 {
		t := &culprit.Threads[0]
		f.Culprit = culpritAt(t.Stack)
		f.After = t.Stale && f.Stack != nil
		if t.Open > 0 {
			f.Range = t.Ranges[len(t.Ranges)-1].Name
		}
	}
	if v.stack != nil {
		f.Culprit, f.Range = culpritAt(v.stack), ""
	}
	q.findings = append(q.findings, f)
}

// urgency orders the findings. A hang that never ended would have cost the rest of the run, so it comes first.
func (f Finding) urgency() int64 {
	if f.endless {
		return math.MaxInt64
	}
	return f.Stake
}

func judgeHang(together []*model.Silence, groups [][]member) *verdict {
	mismatch := findMismatch(groups)
	if mismatch != nil {
		return mismatch
	}
	culprit := slices.MaxFunc(together, func(a, b *model.Silence) int { return cmp.Compare(suspicion(a), suspicion(b)) })
	// A rank that is missing only because it waits for another is not the culprit.
	absent := findAbsentee(groups)
	everyoneIsHere := len(together) >= culprit.Process.Place.Size
	if absent != nil && suspicion(absent.culprit) >= suspicion(culprit) && (everyoneIsHere || absent.culprit.Reason != model.UnfinishedCollective) {
		return absent
	}
	v := &verdict{culprit: culprit, evidence: DescribeSilence(culprit) + ".", advice: adviceFor(culprit)}
	others := slices.DeleteFunc(slices.Clone(together), func(s *model.Silence) bool { return s == culprit || !s.IsHang() })
	if len(others) > 0 {
		v.evidence += " The same hang holds " + listSilent(others) + "."
	}
	v.onlyWaits = culprit.Reason == model.UnfinishedCollective
	return v
}

// suspicion is highest for a process that does not wait for the GPU, since the GPU may be waiting for other processes.
func suspicion(s *model.Silence) int {
	switch {
	case s.Reason == model.Stopped:
		return 4
	case s.Reason == model.UnfinishedStep, !s.IsHang() && s.Process.Place.Ranked:
		return 3
	case s.Reason == model.UnfinishedCollective:
		return 1
	case s.IsHang():
		return 2
	}
	return 0
}

func adviceFor(s *model.Silence) string {
	switch s.Reason {
	case model.Stopped:
		return "Continue it with kill -CONT, or detach the debugger, and find out what stopped it."
	case model.Checkpointing, model.LoadingCode:
		return "If that always takes so long, raise --hang-after. Otherwise look at the file system that it uses."
	case model.UnfinishedCollective:
		return "Give gpuspan report the recordings of all ranks. If they all wait, look at NCCL's log and the hosts' kernel logs."
	case model.UnfinishedLaunch, model.UnfinishedCall:
		return "Look for a kernel that loops forever, or waits for something that never comes. CUDA_LAUNCH_BLOCKING=1 stops the program at the launch."
	default:
		return "Look at what it waits for there, such as a data loader's worker, a lock or a file system."
	}
}

// worstHang returns the silences of all processes during one hang, or nil if there was none. That is a hang from
// which there was no return, or else the longest.
func (all *silences) worstHang() (together []*model.Silence) {
	var worst *model.Silence
	for s := range all.each {
		if s.IsHang() && (worst == nil || worst.Resumed && !s.Resumed || worst.Resumed == s.Resumed && s.Duration() > worst.Duration()) {
			worst = s
		}
	}
	if worst == nil {
		return nil
	}
	for _, p := range all.processes {
		for _, s := range slices.Backward(all.of[p]) {
			// Two silences that never ended were at one time, whatever the hosts' clocks say.
			overlaps := p.Date(s.Since) < worst.Process.Date(worst.Until) && worst.Process.Date(worst.Since) < p.Date(s.Until)
			if s == worst || p != worst.Process && (overlaps || !s.Resumed && !worst.Resumed) {
				together = append(together, s)
				break
			}
		}
	}
	return together
}
