package steps_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/testkit/heap"
)

// model returns the launches of one pass through a network with so many layers.
func (p *program) model(layers int) []kernel {
	layer := []kernel{{"norm", 20 * us}, {"gemm_qkv", 90 * us}, {"attend", 70 * us}, {"gemm_out", 60 * us}, {"add", 10 * us},
		{"norm", 20 * us}, {"gemm_up", 100 * us}, {"gelu", 30 * us}, {"gemm_down", 100 * us}, {"add", 10 * us}}
	return slices.Concat([]kernel{{"embed", 10 * us}}, slices.Repeat(layer, layers), []kernel{{"norm", 20 * us}, {"gemm_head", 200 * us}, {"argmax", 10 * us}})
}

func (p *program) repeat(n int, body func()) {
	for range n {
		body()
	}
}

func TestLayersAreNotSteps(t *testing.T) {
	for _, layers := range []int{2, 12, 40, 80} {
		p := newProgram(t, 1)
		p.repeat(30, func() { p.run(p.model(layers)...) })
		p.wantSteps(30, 10*layers+4)
	}
}

func TestSlowLayersAreNotStepsWhileTheFirstPassRuns(t *testing.T) {
	p := newProgram(t, 1)
	pass := p.model(32)
	for i := range pass {
		pass[i].time *= 400
	}
	p.repeat(6, func() { p.run(pass...) })
	p.wantSteps(6, len(pass))
	if len(p.loops.Sorted()) != 1 {
		t.Errorf("there are %d loops", len(p.loops.Sorted()))
	}
}

func TestASequenceOfAnyLengthIsOneStep(t *testing.T) {
	p := newProgram(t, 1)
	forward, backward := p.kernels("f", 5, 50), p.kernels("b", 9, 50)
	p.repeat(60, func() {
		length := 20 + p.random.IntN(20)
		p.upload()
		p.run(slices.Concat([]kernel{{"embed", 50 * us}}, slices.Repeat(forward, length), []kernel{{"loss", 50 * us}}, slices.Repeat(backward, length))...)
		p.run(kernel{"clip", 50 * us}, kernel{"update", 50 * us})
	})
	l := p.wantSteps(60, 0)
	if l.Steady.Count < 55 {
		t.Errorf("only %d steps are steady", l.Steady.Count)
	}
}

func TestAStepBeginsWithItsUploadEvenIfItWaitsInTheMiddle(t *testing.T) {
	p := newProgram(t, 1)
	var first []string
	p.onTrace = func(trace *model.Trace) {
		if trace.Step != nil {
			first = append(first, trace.Root.Launches[0].Work[0].Name())
		}
	}
	backward := p.kernels("b", 50, 20)
	p.repeat(20, func() {
		p.upload()
		p.run(p.model(3)...)
		p.download()
		p.Sync()
		p.Sleep(300 * us)
		p.run(backward...)
	})
	p.wantSteps(20, 86)
	if !slices.Equal(first, slices.Repeat([]string{"memcpy HtoD"}, 20)) {
		t.Errorf("the steps begin with %q", first)
	}
}

func TestReplaysOfGraphsAreStepsWhicheverGraphEachTakes(t *testing.T) {
	for _, graphs := range []int{1, 5} {
		p := newProgram(t, 1)
		p.repeat(200, func() {
			graph := uint32(1 + p.random.IntN(graphs))
			p.CallWith(event.Call{Op: event.OpGraph, Graph: uint64(graph)}, func() {
				for node := range uint32(10) {
					p.Queue(eventtest.Node("k", graph, node), 100*us)
				}
			})
		})
		l := p.wantSteps(200, 1)
		if l.Mean() != int64(ms) || l.Usage.Graphs != l.Steady.Count {
			t.Errorf("a step takes %d ns, and %d steps replay %d graphs", l.Mean(), l.Steady.Count, l.Usage.Graphs)
		}
	}
}

func TestEachReplayOfSeveralGraphsBeginsAStepWhereverAResultIsRead(t *testing.T) {
	update := kernel{"add", 10 * us}
	for _, readBeforeUpdate := range []bool{false, true} {
		p := newProgram(t, 1)
		begunByReplay := 0
		p.onTrace = func(trace *model.Trace) {
			if trace.Step != nil && len(trace.Root.Launches[0].Work) == 2 {
				begunByReplay++
			}
		}
		read := func(due bool) {
			if due {
				p.run(kernel{"sum", 10 * us})
				p.download()
				p.Sync()
			}
		}
		p.run(kernel{"conv", 50 * us}, update, kernel{"norm", 50 * us}) // the warm-up
		for n := range 1000 {
			p.Replay(eventtest.Chain(uint32(1+n/250), 0, 100*us, 200*us), 0)
			read(readBeforeUpdate && n%50 == 49)
			p.run(update)
			read(!readBeforeUpdate && n%50 == 49)
		}
		p.wantSteps(1000, 2)
		if begunByReplay != 1000 {
			t.Errorf("%d of 1,000 steps begin with their replay", begunByReplay)
		}
	}
}

func TestThreadsThatFeedSeveralGPUsMayRace(t *testing.T) {
	p := newProgram(t, 1)
	pass := p.model(4)
	p.repeat(50, func() {
		var launched [4]int
		for slices.Min(launched[:]) < len(pass) {
			device := p.random.IntN(len(launched))
			if launched[device] < len(pass) {
				next := pass[launched[device]]
				w := eventtest.Kernel(next.name)
				p.Thread, w.Device = uint32(1+device), uint32(device)
				p.LaunchWork(w, next.time)
				launched[device]++
			}
		}
		p.flush()
	})
	p.wantSteps(50, 0)
}

func TestMicroBatchesNeedNoUploadToBePartsOfAStep(t *testing.T) {
	p := newProgram(t, 1)
	microBatch := slices.Concat(p.model(4), p.kernels("b", 60, 20))
	p.repeat(30, func() {
		p.run(slices.Repeat(microBatch, 8)...)
		p.run(kernel{"clip", 50 * us}, kernel{"update", 200 * us})
	})
	p.wantSteps(30, 8*len(microBatch)+2)
}

func TestLaunchesOfMicrosecondsAreStepsOnlyTogether(t *testing.T) {
	p := newProgram(t, 1)
	p.repeat(20, func() {
		p.run(slices.Repeat([]kernel{{"tiny", us}}, 1000)...)
		p.Sync()
	})
	l := p.wantSteps(20, 1000)
	if l.Usage.Late == 0 || l.Usage.Idle[model.IdleHost] != 0 {
		t.Errorf("the idle time is %v, of which %d ns is late", l.Usage.Idle, l.Usage.Late)
	}
}

func TestAFreeEndsAShortTurnAsAWaitDoes(t *testing.T) {
	for _, passes := range []int{1, 2, 3, 8, 32} {
		for _, freeTime := range []time.Duration{us, 200 * us} {
			p := newProgram(t, 1)
			p.spend(event.OpAlloc, 70*us)
			p.upload()
			p.Sync()
			p.repeat(150, func() {
				p.spend(event.OpAlloc, 70*us)
				p.repeat(passes, func() { p.run(kernel{"smooth", 75 * us}) })
				p.spend(event.OpFree, time.Duration(p.GPUIdleAt()-p.Now)+freeTime)
			})
			p.wantSteps(150, passes)
		}
	}
}

func TestAnAutotunersTrialsAreNoSteps(t *testing.T) {
	p := newProgram(t, 1)
	p.repeat(30, func() {
		p.Sync()
		p.spend(event.OpLoad, 300*ms)
		p.repeat(300, func() { p.run(kernel{"flush", 100 * us}, kernel{"candidate", 50 * us}) })
	})
	p.spend(event.OpLoad, ms)
	p.repeat(10, func() { p.run(p.model(2)...) })
	l := p.wantSteps(10, 24)
	if len(p.loops.Sorted()) != 1 || l.WarmUp < int64(9*time.Second) {
		t.Errorf("there are %d loops, and the warm-up takes %d ns", len(p.loops.Sorted()), l.WarmUp)
	}
}

func TestEvenOneTrialOfTorchCompileIsNoLoop(t *testing.T) {
	p := newProgram(t, 1)
	flush := kernel{"fill", 15 * us}
	p.run(p.kernels("init", 20, 10)...)
	p.repeat(100, func() { p.run(flush) })
	p.repeat(100, func() { p.run(flush, kernel{"triton_poi_fused_gelu_0", 10 * us}); p.upload() })
	p.Sync()
	p.repeat(10, func() { p.run(p.model(1)...); p.Sync() })
	p.wantSteps(10, 14)
	if len(p.loops.Sorted()) != 1 {
		t.Errorf("there are %d loops", len(p.loops.Sorted()))
	}
}

func TestRequestsAreNoStepsAndLeaveAtOnce(t *testing.T) {
	p := newProgram(t, 1)
	traces := 0
	p.onTrace = func(*model.Trace) { traces++ }
	for n := range 20 {
		p.In(fmt.Sprint("request ", n), func() { p.repeat(20, func() { p.run(p.model(2)...); p.Sync() }) })
		p.flush()
		if traces != n+1 {
			t.Fatalf("after %d requests there are %d traces", n+1, traces)
		}
	}
	if p.end() != nil || !p.stretches[0].Serving {
		t.Errorf("the stretches are %+v", p.stretches)
	}
}

func TestARangeIsTheStepIfItIsATurnAndNotIfItIsALayerOrAnEpoch(t *testing.T) {
	for _, c := range []struct {
		name  string
		play  func(p *program)
		steps int
		want  string
	}{
		{"named for a turn", func(p *program) { p.In("step 7", func() { p.repeat(10, func() { p.run(p.model(1)...); p.Sync() }) }) }, 20, "step N"},
		{"of any name", func(p *program) { p.In("frame", func() { p.run(slices.Repeat([]kernel{{"k", 50 * us}}, 200)...) }) }, 20, "frame"},
		{"an epoch", func(p *program) { p.In("epoch", func() { p.repeat(10, func() { p.upload(); p.run(p.model(1)...) }) }) }, 200, ""},
		{"a layer", func(p *program) {
			pass := p.model(12)
			p.run(pass[0])
			for n := range 12 {
				p.In(fmt.Sprint("layer ", n), func() { p.run(pass[1+10*n:][:10]...) })
			}
			p.run(pass[121:]...)
		}, 20, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProgram(t, 1)
			p.repeat(20, func() { c.play(p) })
			l := p.wantSteps(c.steps, 0)
			if l.Range != c.want {
				t.Errorf("the steps are the ranges %q", l.Range)
			}
		})
	}
}

func TestAStepsTraceHoldsItsPhasesAndCountsTowardsItsContainer(t *testing.T) {
	p := newProgram(t, 1)
	var steps []string
	var epoch model.Range
	p.onTrace = func(trace *model.Trace) {
		if trace.Root.Name == "epoch" && trace.Root.IsRange() {
			epoch = *trace.Root
		}
		if trace.Step == nil || trace.Step.Phase != model.Steady {
			return
		}
		text := fmt.Sprint(len(trace.Containers), trace.StepRange != nil, trace.Step.Gaps[0].Cause, trace.Step.Gaps[0].During)
		for _, r := range trace.Root.Ranges {
			text += " " + r.Name
		}
		steps = append(steps, text)
	}
	backward := p.kernels("b", 40, 20)
	p.In("epoch", func() {
		p.repeat(300, func() {
			p.In("load", func() { p.Sleep(50 * ms) })
			p.In("forward", func() { p.run(p.model(3)...) })
			p.In("backward", func() { p.run(backward...) })
		})
	})
	p.wantSteps(300, 74)
	if !slices.Equal(steps, slices.Repeat([]string{"1 false hostload forward backward load"}, 296)) {
		t.Errorf("%d steps are %q", len(steps), slices.Compact(steps))
	}
	if epoch.Ops != 300*74 || epoch.Busy != p.GPUTime || epoch.Incomplete {
		t.Errorf("the epoch has %d operations and %d ns of %d", epoch.Ops, epoch.Busy, p.GPUTime)
	}
}

func TestStepsGetTracesFromBeforeTheirRangeBecameAContainer(t *testing.T) {
	p := newProgram(t, 1)
	whole := 0
	p.onTrace = func(trace *model.Trace) {
		if trace.Step != nil && trace.Root.Ops == 35 && len(trace.Containers) == 1 {
			whole++
		}
	}
	p.repeat(3, func() {
		p.In("epoch", func() { p.repeat(200, func() { p.upload(); p.run(p.model(3)...); p.Sleep(50 * ms) }) })
	})
	p.wantSteps(600, 35)
	if whole != 600 {
		t.Errorf("%d steps have a trace with all their work", whole)
	}
}

func TestRangesNamedForStepsMayBeOnlyPartsOfThem(t *testing.T) {
	p := newProgram(t, 1)
	whole := 0
	p.onTrace = func(trace *model.Trace) {
		if trace.Step != nil && trace.Root.Ops == 85 {
			whole++
		}
	}
	backward := p.kernels("b", 60, 20)
	forward := func() { p.upload(); p.run(p.model(2)...) }
	p.repeat(6, func() {
		p.repeat(100, func() { p.In("training_step", forward); p.run(backward...); p.Sleep(50 * ms) })
		p.repeat(20, func() { p.In("validation_step", forward); p.Sync() })
	})
	p.wantSteps(600, 85)
	if whole < 590 {
		t.Errorf("%d steps have a trace with all their work", whole)
	}
}

func TestEachThreadsRangeForATurnStaysATraceOfItsOwn(t *testing.T) {
	p := newProgram(t, 1)
	own := 0
	p.onTrace = func(trace *model.Trace) {
		if trace.Root.Name == "step" && trace.Root.IsRange() {
			own++
		}
	}
	p.repeat(100, func() {
		for _, action := range []func(){func() { p.Push("step") }, func() { p.run(p.model(2)...) }, p.Pop} {
			for p.Thread = 1; p.Thread <= 2; p.Thread++ {
				action()
			}
		}
		p.Thread = 1
		p.Sync()
	})
	if p.end() == nil || own < 100 {
		t.Errorf("%d ranges are traces", own)
	}
}

func TestTrainingIsNotTakenForTheEvaluationBeforeIt(t *testing.T) {
	for _, batches := range []int{400, 1000} {
		p := newProgram(t, 1)
		backward := p.kernels("b", 50, 20)
		step := func(more ...kernel) {
			p.upload()
			p.run(slices.Concat(p.model(3), more)...)
			p.download()
			p.Sync()
			p.Sleep(100 * ms)
		}
		p.repeat(batches, func() { step() })
		p.repeat(1500, func() { step(backward...) })
		l := p.wantSteps(1500, 86)
		if l.Steady.Count < 1400 {
			t.Errorf("after %d batches, only %d steps are steady", batches, l.Steady.Count)
		}
	}
}

func TestAStepThatStallsForMinutesIsCountedAndHasATrace(t *testing.T) {
	p := newProgram(t, 1)
	var longest int64
	p.onTrace = func(trace *model.Trace) {
		if trace.Step != nil {
			longest = max(longest, trace.Root.End-trace.Root.Start)
		}
	}
	for n := range 400 {
		p.upload()
		p.run(p.model(6)...)
		if n == 300 {
			p.repeat(600, func() { p.Sleep(time.Second); p.flush() })
		}
	}
	l := p.wantSteps(400, 65)
	if !near(l.Steady.Max, int64(600*time.Second), int64(time.Second)) || longest != l.Steady.Max {
		t.Errorf("the longest step takes %d ns, and the longest trace %d", l.Steady.Max, longest)
	}
}

func TestAPauseIsNeitherAStepNorIdleTime(t *testing.T) {
	p := newProgram(t, 1)
	p.repeat(10, func() {
		p.run(p.model(4)[30:]...)
		p.repeat(5, func() { p.run(p.model(4)...) })
		p.run(p.model(4)[:15]...)
		p.Sync()
		p.flush()
		p.Emit(&event.Switch{GPU: true})
		p.Sleep(time.Second)
		p.Correlation += 5000
		p.Emit(&event.Switch{GPU: true, On: true})
	})
	l := p.end()
	total := p.loops.Timelines()[0].Total
	if l == nil || l.Steady.Count < 35 || l.Steady.Max > int64(3*ms) || l.Interruptions.Count > 0 {
		t.Fatalf("the loop is %+v", l)
	}
	if total.IdleTime() > int64(ms) || !near(total.Idle[model.Untraced], int64(9*time.Second), int64(ms)) {
		t.Errorf("the idle time is %v", total.Idle)
	}
}

func TestStretchesDoNotDependOnTheOrderOfRecords(t *testing.T) {
	var results [2][]model.Stretch
	for i := range results {
		p := newProgram(t, 3)
		handle := p.Sink
		p.Sink = nil
		newTraining(p).play(12)
		p.flush()
		events := p.Events
		if i == 1 {
			events = eventtest.Shuffled(events, p.random)
		}
		p.Sink = handle
		p.Add(events...)
		p.wantSteps(12, 0)
		results[i] = p.stretches
	}
	same := func(a, b model.Stretch) bool {
		return a.Usage == b.Usage && a.Start == b.Start && a.From == b.From && a.Phase == b.Phase && slices.Equal(a.Gaps, b.Gaps)
	}
	if !slices.EqualFunc(results[0], results[1], same) {
		t.Errorf("in order:\n%+v\nshuffled:\n%+v", results[0], results[1])
	}
}

func TestMemoryIsFlatWithoutALoop(t *testing.T) {
	p := newProgram(t, 1)
	heapAfter := func(launches int) int {
		p.repeat(launches/1000, func() { p.run(p.kernels("k", 1000, 5)...) })
		return heap.Live()
	}
	early, late := heapAfter(400_000), heapAfter(400_000)
	if late > early+early/4 || p.end() != nil {
		t.Errorf("the heap grew from %d bytes to %d", early, late)
	}
}

// FuzzStretchesAddUp plays any sequence of actions, some of them over and over.
func FuzzStretchesAddUp(f *testing.F) {
	f.Add([]byte("\x00\x10\x20\x03\x06"), []byte("\x07\x08"), uint8(30))
	f.Add([]byte("\x09\x00\x10\x0a\x04\x05"), []byte("\x0b\x00\x0c\x0d"), uint8(200))
	f.Fuzz(func(t *testing.T, turn, between []byte, turns uint8) {
		p := newProgram(t, 1)
		actions := []func(n int){
			func(n int) { p.run(kernel{fmt.Sprint("k", n), time.Duration(1+n*n*n) * us}) },
			func(n int) { p.run(p.model(n % 4)...) },
			func(int) { p.upload() },
			func(int) { p.Sync() },
			func(n int) {
				p.Sample(event.Running)
				p.Sleep(time.Duration(n*n*n*n) * ms)
				p.Sample(event.ThreadState(n))
			},
			func(int) { p.flush() },
			func(n int) { p.spend(event.OpLoad, time.Duration(n)*ms) },
			func(int) { p.Call(event.OpKernel, nil) },
			func(int) { p.Emit(&event.Gap{}) },
			func(n int) { p.Push([]string{"step", "frame", "request", "barrier"}[n%4]) },
			func(int) { p.Pop() },
			func(n int) { p.Thread = uint32(1 + n%2) },
			func(n int) { p.Emit(&event.Switch{GPU: true, On: n%2 == 0}) },
			func(int) { p.Add(&event.Work{Header: p.Header(), Start: p.Now, End: p.Now + 500, Op: event.OpMemset}) },
			func(int) { p.Emit(&event.Watermark{}) },
			func(n int) {
				p.CallWith(event.Call{Op: event.OpGraph, Graph: uint64(n)}, func() { p.Queue(eventtest.Node("k", 1, 1), ms) })
			},
		}
		for n := range int(turns) {
			for _, b := range slices.Concat(turn[:min(len(turn), 40)], between[:min(len(between), 40)*(n%13/12)]) {
				p.At(lines[int(b)%len(lines)], func() { actions[b%16](int(b / 16)) })
			}
		}
		p.end()
	})
}
