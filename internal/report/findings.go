package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A Finding is something that looks wrong.
type Finding struct {
	Kind     string `json:"kind"`
	Title    string `json:"title"`
	Stake    int64  `json:"stake_ns"` // an estimate of what mending it could save
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
}

const minStake = int64(time.Millisecond)

// A detective keeps the finding of each kind that has the most at stake.
type detective struct {
	*Analysis
	start    int64 // of the earliest run
	working  int64 // of the busiest device or, without one, of the longest series
	findings map[string]Finding
}

func (a *Analysis) findings(start int64) []Finding {
	d := detective{Analysis: a, start: start, findings: map[string]Finding{}}
	devices := a.sortedDevices()
	all := slices.SortedFunc(maps.Values(a.series), func(a, b *series) int {
		return cmp.Or(cmp.Compare(a.pattern, b.pattern), cmp.Compare(a.process.Place.Rank, b.process.Place.Rank), cmp.Compare(a.process.PID, b.process.PID))
	})
	for _, device := range devices {
		d.working = max(d.working, device.working)
	}
	for _, s := range all {
		if len(devices) == 0 {
			d.working = max(d.working, s.usual.sum)
		}
	}
	for _, device := range devices {
		d.launchBound(device)
		d.syncInLoop(device)
		d.pageableCopies(device)
		d.reloads(device)
	}
	d.compilations()
	for _, s := range all {
		d.loadsInSteps(s)
	}
	for _, s := range all {
		d.outliers(s)
	}
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].pattern == all[0].pattern {
			n++
		}
		d.slowRank(all[:n])
		all = all[n:]
	}
	return slices.SortedFunc(maps.Values(d.findings), func(a, b Finding) int { return cmp.Or(cmp.Compare(b.Stake, a.Stake), cmp.Compare(a.Kind, b.Kind)) })
}

// found keeps f if its stake is at least that share of the whole.
func (d *detective) found(f Finding, share float64, whole int64) {
	if f.Stake >= minStake && float64(f.Stake) >= share*float64(whole) && f.Stake > d.findings[f.Kind].Stake {
		d.findings[f.Kind] = f
	}
}

func (d *detective) launchBound(gpu *device) {
	if gaps := gpu.launchGaps; gaps.count >= 100 {
		d.found(Finding{
			"launch-bound", "Launch-bound: the GPU spends its time waiting for the next kernel", gaps.time,
			fmt.Sprintf("%s ran %s of %s on average, with %s of %s between them: %s of its working time.", gpu,
				display.Counted(gpu.kernels.count, "kernel"), mean(gpu.kernels), display.Counted(gaps.count, "gap"), mean(gaps), display.Share(gaps.time, gpu.working)),
			"Launch fewer, larger kernels: use CUDA graphs, fuse operations (torch.compile), or raise the batch size.",
		}, 0.2, gpu.working)
	}
}

func (d *detective) syncInLoop(gpu *device) {
	if gpu.waits.count < 10 {
		return
	}
	where := ""
	if name := dearest(gpu.waitsIn, func(ns int64) int64 { return ns }); name != "" {
		where = fmt.Sprintf(", mostly in %s", quoted(name))
	}
	d.found(Finding{
		"sync-in-loop", "A sync in a loop: the host waits for the GPU, which then waits for the host", gpu.waits.time,
		fmt.Sprintf("The host waited for %s %s%s. After each wait the GPU stood idle for %s on average: %s of its working time.", gpu,
			display.Counted(gpu.waits.count, "time"), where, mean(gpu.waits), display.Share(gpu.waits.time, max(gpu.working, gpu.waits.time+gpu.covered[copies]))),
		"Take the wait out of the loop. In PyTorch look for .item(), .cpu(), print and an if on a tensor; gather results on the GPU.",
	}, 0.1, gpu.working)
}

// pageableCopies passes over loading the input and fetching the result, unless that is most of the run.
func (d *detective) pageableCopies(gpu *device) {
	all, share := gpu.loopCopies, 0.1
	if all.add(gpu.firstCopies); gpu.bursts < 5 {
		share = 0.5
	}
	all.add(gpu.latestCopies)
	if gpu.bursts >= 5 && float64(gpu.loopCopies.time) < share*float64(gpu.working) {
		share = 0.5
	}
	if all.count >= 3 {
		d.found(Finding{
			"pageable-copies", "Pageable copies: data goes through the driver's staging buffer, and blocks the host", all.time,
			fmt.Sprintf("%s made %s of pageable memory, %s in all, at %.1f GB/s: %s of its working time.", gpu,
				display.Counted(all.count, "transfer"), display.Bytes(int64(all.bytes)), float64(all.bytes)/float64(max(all.time, 1)), display.Share(all.time, gpu.working)),
			"Use pinned memory (cudaMallocHost, or pin_memory=True) with asynchronous copies, which are faster and can overlap with kernels.",
		}, share, gpu.working)
	}
}

// minRepeats is how often something must be compiled again for it to be no accident of starting up.
const minRepeats = 3

func (d *detective) recompiled(stake int64, evidence string, args ...any) {
	d.found(Finding{
		"recompilation", "Recompilation: code is compiled or loaded again and again", stake, fmt.Sprintf(evidence, args...),
		"Keep shapes and constants the same from step to step (pad, or mark them dynamic), and cache what is compiled. An autotuner does this too, but only at first.",
	}, 0.1, d.working)
}

func (d *detective) reloads(gpu *device) {
	name := dearest(gpu.reloads, func(t tally) int64 { return t.time * int64(min(t.count/minRepeats, 1)) })
	if t := gpu.reloads[name]; t.count >= minRepeats {
		d.recompiled(t.time, "The kernel %s was loaded %s, and each time after the first took or left %s idle for %s on average.",
			quoted(name), display.Counted(t.count+1, "time"), gpu, mean(t))
	}
}

func (d *detective) compilations() {
	for _, name := range slices.Sorted(maps.Keys(d.ranges)) {
		if !naming.IsCompilation(name) {
			continue
		}
		// Every rank compiles once, and XLA's own small functions once for each type.
		host := &d.ranges[name].all().host
		if host.count > minRepeats*uint64(max(d.compilers, 1)) {
			d.recompiled((host.sum-host.median())/int64(max(d.compilers, 1)), "%s ran %s, for %s each.",
				quoted(name), display.Counted(host.count, "time"), display.Duration(host.median()))
		}
	}
}

func (d *detective) loadsInSteps(s *series) {
	if s.loads < minRepeats {
		return
	}
	clean, against := s.loadBusy/int64(s.loads), "of work on the GPU"
	if s.usual.count >= minRepeats {
		clean, against = s.usual.median(), "for the others"
	}
	d.recompiled(s.loadTime-clean*int64(s.loads), "%s of the %s of %s loaded code, not counting the first %d. They took %s on average, against %s %s.",
		display.Count(s.loads), display.Counted(s.count, "range"), quoted(s.pattern), warmUpSteps, display.Duration(s.loadTime/int64(s.loads)), display.Duration(clean), against)
}

func (d *detective) outliers(s *series) {
	usual := s.usual.median()
	_, recompiles := d.findings["recompilation"]
	// The series must be much of the run, or else its outliers are noise.
	if s.usual.count < 7 || usual*int64(s.count) < d.working/5 && s.slowest[0].own < d.working/5 {
		return
	}
	var slow []step
	var stake int64
	for _, step := range s.slowest {
		if step.own > max(4*usual, 2*s.usual.quantile(0.75)) && (!step.loaded || !recompiles) {
			slow, stake = append(slow, step), stake+step.own-usual
		}
	}
	if len(slow) == 0 {
		return
	}
	worst, where := slow[0], "on the host"
	if 2*(worst.busy-s.onGPU.median()) > worst.own-usual {
		where = "on the GPU"
	} else if worst.loaded {
		where = "on the host, and it loaded code"
	}
	evidence := fmt.Sprintf("Number %s of the %s of %s in %s, at %s, took %s against a median of %s. The extra time was %s.", display.Count(worst.number),
		display.Counted(s.count, "range"), quoted(s.pattern), s.process, display.Duration(worst.start-d.start), display.Duration(worst.own), display.Duration(usual), where)
	if len(slow) > 1 {
		evidence += fmt.Sprintf(" At least %d more took over four times the median.", len(slow)-1)
	}
	d.found(Finding{
		"outlier-step", "An outlier step: one took far longer than the rest", stake, evidence,
		"Look at that time in the timeline (--html). On the host, suspect loading data, a checkpoint or garbage collection; on the GPU, a larger input.",
	}, 0.005, d.working)
}

func (d *detective) slowRank(peers []*series) {
	peers = slices.DeleteFunc(slices.Clone(peers), func(s *series) bool { return s.usual.count < 3 })
	if len(peers) < 2 {
		return
	}
	slowest := slices.MaxFunc(peers, func(a, b *series) int { return cmp.Compare(a.usual.median(), b.usual.median()) })
	var others []int64
	for _, s := range peers {
		a, b := s.process, slowest.process
		if a.Place.Ranked && b.Place.Ranked && a.Place.Rank != b.Place.Rank || a != b && a.Job == b.Job && !a.Place.Ranked && a.Executable == b.Executable {
			others = append(others, s.usual.median())
		}
	}
	if slices.Sort(others); len(others) == 0 {
		return
	}
	// Its usual step must be slower than most of its own spread would explain.
	if own, usual := slowest.usual.median(), others[len(others)/2]; own > usual+usual/5 && slowest.usual.quantile(0.25) > usual {
		d.found(Finding{
			"slow-rank", "A slow rank: the others wait for it", (own - usual) * int64(slowest.count),
			fmt.Sprintf("In %s, %s takes %s without its waits and collectives, against %s in %s. It ran %s.", slowest.process, quoted(slowest.pattern),
				display.Duration(own), display.Duration(usual), display.Counted(uint64(len(others)), "other"), display.Counted(slowest.count, "time")),
			"Compare its share of the data, its CPU and its GPU's clocks with the others'.",
		}, 0.1, d.working)
	}
}

func mean(t tally) string { return display.Duration(t.time / int64(max(t.count, 1))) }

func quoted(name string) string { return `"` + display.Label(name) + `"` }

// dearest returns the key with the highest cost, and of several the first.
func dearest[V any](m map[string]V, cost func(V) int64) (key string) {
	var most int64
	for _, k := range slices.Sorted(maps.Keys(m)) {
		if c := cost(m[k]); c > most {
			key, most = k, c
		}
	}
	return key
}
