package test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/stats"
)

const millisecond = int64(time.Millisecond)

// recordEpochs makes up two epochs of 100 steps of 10 ms, which begin 1 s into the run. In each step the GPU waits
// 4 ms for "load", and then runs 2 ms of "forward" and 4 ms of "backward". The second epoch loads for 14 ms.
func recordEpochs(t *testing.T) string {
	return recordEvents(t, func(s *eventtest.Stream) {
		s.Sleep(time.Second)
		for epoch := range 2 {
			s.Push(fmt.Sprint("epoch ", epoch))
			for step := range 100 {
				s.In(fmt.Sprint("step ", 100*epoch+step), func() {
					s.In("forward", func() {
						s.Launch("embed", time.Millisecond)
						s.Sleep(time.Microsecond)
						s.Launch("attend", time.Millisecond)
						s.Sleep(time.Microsecond)
					})
					s.In("backward", func() {
						s.Launch("gradient", 4*time.Millisecond)
						s.Sync()
					})
					s.In("load", func() { s.Sleep(time.Duration(4+10*epoch) * time.Millisecond) })
				})
				s.Flush()
			}
			s.Pop()
		}
	})
}

func namesOf(rows []stats.Row) string {
	var names []string
	for _, row := range rows {
		names = append(names, fmt.Sprint(row.Name, "×", row.Count))
	}
	return strings.Join(slices.Sorted(slices.Values(names)), " ")
}

func TestNarrowingKeepsOnlyWhatIsInScope(t *testing.T) {
	path := recordEpochs(t)
	for _, c := range []struct {
		flags           []string
		count           uint64
		busy, idle      int64 // of a step, in ms
		kernels, ranges string
	}{
		{[]string{"--from=1.2s", "--to=1500 ms"}, 30, 6, 4, "attend×30 embed×30 gradient×30", "backward×30 epoch 0×1 forward×30 load×30 step N×30"},
		{[]string{"--from=3", "--to=3.2"}, 10, 6, 14, "attend×10 embed×10 gradient×10", ""},
		{[]string{"--range=epoch 1"}, 100, 6, 14, "attend×100 embed×100 gradient×100", "backward×100 epoch 1×1 forward×100 load×100 step N×100"},
		{[]string{"--range=forward"}, 200, 2, 0, "attend×200 embed×200", "forward×200"},
		{[]string{"--range=load", "--from=0", "--to=2s"}, 100, 0, 4, "", "load×100"},
		{[]string{"--range=step 150"}, 1, 6, 14, "attend×1 embed×1 gradient×1", "backward×1 forward×1 load×1 step 150×1"},
		{[]string{"--range=step N", "--to=2s"}, 100, 6, 4, "attend×100 embed×100 gradient×100", "backward×100 forward×100 load×100 step N×100"},
	} {
		r := reportOn(t, append(c.flags, path)...)
		if len(r.Steps) != 1 {
			t.Errorf("%q: the loops are %+v", c.flags, r.Steps)
			continue
		}
		l := r.Steps[0]
		if l.Count != c.count || l.Busy != c.busy*millisecond || l.Mean != (c.busy+c.idle)*millisecond || lengthOf(l.Split) != l.Mean || l.Interruptions > 0 ||
			namesOf(r.Kernels) != c.kernels || c.ranges != "" && namesOf(r.Ranges) != c.ranges {
			t.Errorf("%q: got %+v, with %s and %s", c.flags, l, namesOf(r.Kernels), namesOf(r.Ranges))
		}
	}
}

func TestWhatCrossesAnEdgeCountsWithThePartInside(t *testing.T) {
	r := reportOn(t, "--from=1.504", "--to=1.507", recordEpochs(t))
	p := r.Processes[0]
	near := func(got, ms int64) bool { return max(got-ms*millisecond, ms*millisecond-got) < 10 }
	if len(r.Steps) != 0 || namesOf(r.Kernels) != "gradient×1" || !near(r.GPUTime, 2) || p.Busy != r.GPUTime || r.Devices[0].Compute != r.GPUTime ||
		p.Span != 3*millisecond || r.Ranges[0].Total != 3*millisecond || r.Events.GPUOps != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestTheHalvesOfARecordedRunAddUpToIt(t *testing.T) {
	for _, path := range []string{loopRecording("ranged-stalled"), loopRecording("slow-kernels"), "testdata/nccl.gpuspan"} {
		whole := reportOn(t, path)
		gap := whole.Gaps[len(whole.Gaps)-1]
		middle := (time.Duration(gap.Start) - 50*time.Microsecond).String()
		before, after := reportOn(t, "--to", middle, path), reportOn(t, "--from", middle, path)
		figures := func(reports ...text.Report) (sums [3]int64) {
			for _, r := range reports {
				sums[0] += r.GPUTime
				for _, p := range r.Processes {
					sums[1], sums[2] = sums[1]+p.Busy, sums[2]+p.Span
				}
			}
			return sums
		}
		if figures(before, after) != figures(whole) || before.GPUTime == 0 || after.GPUTime == 0 {
			t.Errorf("%s at %s: %v and %v are not %v", path, middle, figures(before), figures(after), figures(whole))
		}
		all := reportOn(t, "--to=1h", path)
		if !reflect.DeepEqual(all.Kernels, whole.Kernels) || !reflect.DeepEqual(all.Gaps, whole.Gaps) || all.Events != whole.Events {
			t.Errorf("%s: all of it is %+v, and not %+v", path, all, whole)
		}
	}
}

func TestTimesCountFromTheEarliestOfSeveralRuns(t *testing.T) {
	later, earlier := "testdata/planted/cuda-healthy.gpuspan", "testdata/slow.gpuspan"
	l := reportOn(t, later, earlier).Steps[0]
	r := reportOn(t, "--from", time.Duration(l.Start-millisecond).String(), "--to", time.Duration(l.End+millisecond).String(), later, earlier)
	if l.Start < int64(time.Minute) || len(r.Steps) != 1 || r.Steps[0].Count != l.Count || len(r.Processes) != 1 {
		t.Errorf("around %+v are %+v", l, r.Answer)
	}
}

func TestFindingsAndThePageAreNarrowedToo(t *testing.T) {
	path := loopRecording("ranged-stalled")
	if len(reportOn(t, path).Findings) == 0 || len(reportOn(t, "--range=step", path).Findings) > 0 {
		t.Error("the host's stall is outside the range, so only the whole run should have a finding")
	}
	r := reportOn(t, "--range=forward", "testdata/pytorch-train.gpuspan")
	page := figuresOfPage(t, "--range=forward", "testdata/pytorch-train.gpuspan")
	if len(page.Ranges) != 1 || !reflect.DeepEqual(page.Work, figuresOfReport(&r).Work) {
		t.Errorf("the page has %+v", page)
	}
}

func TestABadScopeIsExplained(t *testing.T) {
	const train = " testdata/pytorch-train.gpuspan"
	for args, want := range map[string]string{
		"--from 2 --to 1.5s" + train:               "--to (1.5s) must be after --from (2s)",
		"--to 0" + train:                           "must be after --from",
		"--from 200" + train:                       "beyond the end of the run, which took 12.6 s; a number without a unit is in seconds",
		"--from -1s" + train:                       "such as 200ms",
		"--from soon" + train:                      "such as 200ms",
		"--range=" + train:                         "needs the name",
		"--range Forwrd" + train:                   `did you mean "forward"?`,
		"--range ward" + train:                     `"forward" or "backward"`,
		"--range nothing" + train:                  `the most time are "setup", "step"`,
		"--range step testdata/no-ranges.gpuspan":  "no NVTX ranges",
		"--range step testdata/every-kind.gpuspan": `did you mean "step N"?`,
	} {
		r := cli(t, append([]string{"report"}, strings.Fields(args)...)...)
		r.Says(t, want)
		if r.State.Success() || r.Stdout != "" {
			t.Errorf("%s ended with %v, and printed %q", args, r.State, r.Stdout)
		}
	}
	cli(t, "report", "--to=1s", strings.TrimSpace(train)).Succeeded(t).Prints(t, `no GPU work in it; the run's work is from 5\.\d+ s to 11\.\d+ s`)
}
