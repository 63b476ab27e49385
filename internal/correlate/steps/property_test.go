package steps_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

var seeds = flag.Uint64("seeds", 40, "how many random programs each property is tried on")

// A training is a random loop, with one cause of idle time in each step.
type training struct {
	*program
	forward, backward, optimizer []kernel

	microBatches int
	uploads      bool
	ranged       bool
	varies       bool // some kernels are chosen by the size of each batch
	cause        model.Cause
	stall        time.Duration
	logEvery     int
	breakEvery   int
	evaluates    bool // or else a break is a checkpoint
}

func newTraining(p *program) *training {
	r := p.random
	g := &training{program: p, microBatches: 1, uploads: r.IntN(2) == 0, ranged: r.IntN(5) == 0, varies: r.IntN(4) == 0}
	if r.IntN(3) == 0 {
		g.forward, g.backward = p.kernels("f", 4+r.IntN(60), 3+r.IntN(40)), p.kernels("b", 4+r.IntN(60), 3+r.IntN(40))
	} else {
		layers := 2 + r.IntN(12)
		g.forward = slices.Concat(p.kernels("embed", 1+r.IntN(3), 5), slices.Repeat(p.kernels("f", 2+r.IntN(10), 8), layers), p.kernels("loss", 1+r.IntN(4), 5))
		g.backward = slices.Concat(p.kernels("dloss", 1+r.IntN(3), 5), slices.Repeat(p.kernels("b", 2+r.IntN(16), 12), layers))
	}
	g.optimizer = p.kernels("update", 3+len(g.backward)/8, 6)
	if r.IntN(4) == 0 {
		g.microBatches, g.uploads = 2<<r.IntN(3), true
	}
	g.cause = []model.Cause{model.Untraced, model.IdleHost, model.IdleSync, model.IdleCompile, model.IdleAlloc, model.IdleCopy, model.IdlePeer}[r.IntN(7)]
	g.stall = time.Duration(6+r.IntN(20)) * ms
	if g.cause == model.IdleSync {
		g.stall = 600 * us
	}
	g.logEvery, g.breakEvery, g.evaluates = []int{0, 0, 5, 10}[r.IntN(4)], []int{0, 0, 10, 25}[r.IntN(4)], r.IntN(2) == 0
	return g
}

func (g *training) pass() {
	if g.uploads {
		g.upload()
	}
	size := g.random.IntN(3)
	for i, k := range g.forward {
		if g.varies && i%5 == 3 {
			k.name = fmt.Sprint("gemm_", k.name, "_", size)
		}
		g.run(k)
	}
}

func (g *training) step() {
	if g.ranged {
		g.Push("step")
	}
	for range g.microBatches {
		g.pass()
		g.Thread = 2
		g.run(g.backward...)
		g.Thread = 1
	}
	g.run(g.optimizer...)
	if g.ranged {
		g.Pop()
	}
}

// idle leaves the GPU idle for g.stall, and for g.cause.
func (g *training) idle() {
	if g.cause == model.Untraced {
		return
	}
	g.Sync()
	switch g.cause {
	case model.IdleCompile:
		g.spend(event.OpLoad, g.stall)
	case model.IdleAlloc:
		g.spend(event.OpAlloc, g.stall)
	case model.IdleCopy:
		g.Call(event.OpMemcpy, func() {
			g.Sleep(g.stall)
			g.Queue(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Kind: 2, Source: 3, Destination: 1}}, us)
		})
	case model.IdlePeer:
		g.In("barrier", func() { g.Sleep(g.stall) })
	default:
		g.Sleep(g.stall)
	}
}

func (g *training) interrupt() {
	for range 3 + g.random.IntN(8) {
		if g.evaluates {
			g.pass()
			g.run(kernel{"accuracy", 20 * us})
			continue
		}
		for range 4 {
			g.download()
			g.Sync()
		}
	}
	g.Sync()
	g.Sleep(2 * time.Second)
}

// play runs the steps, and returns the mean time of those that are warm and not interrupted.
func (g *training) play(steps int) (mean int64) {
	g.run(g.kernels("init", g.random.IntN(100), 30)...)
	var sum, count int64
	for n := 1; n <= steps; n++ {
		start := max(g.GPUIdleAt(), g.Now)
		g.step()
		if n == 1 {
			g.spend(event.OpLoad, time.Duration(g.random.IntN(20))*time.Second)
		}
		g.idle()
		if g.logEvery > 0 && n%g.logEvery == 0 {
			g.download()
			g.Sync()
		}
		if g.breakEvery > 0 && n%g.breakEvery == 0 {
			g.interrupt()
		} else if n > 3 {
			sum, count = sum+max(g.GPUIdleAt(), g.Now)-start, count+1
		}
	}
	return sum / count
}

func TestStepsAndCausesComeOutAsBuilt(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newTraining(newProgram(t, seed))
			if seed%4 == 0 {
				g.loseOneIn = 2000
			}
			t.Logf("%d+%d+%d kernels, %d micro-batches, uploads %v, ranged %v, varies %v, cause %v, log %d, break %d, evaluates %v", len(g.forward), len(g.backward),
				len(g.optimizer), g.microBatches, g.uploads, g.ranged, g.varies, g.cause, g.logEvery, g.breakEvery, g.evaluates)
			steps := 20 + g.random.IntN(100)/g.microBatches
			mean := g.play(steps)
			l := g.wantSteps(steps, 0)
			if !near(l.Mean(), mean, mean/50) || 3*l.Steady.Count < uint64(steps) {
				t.Errorf("%d steady steps of %d take %d ns, want %d", l.Steady.Count, steps, l.Mean(), mean)
			}
			for cause := range model.Untraced {
				want := int64(0)
				if cause == g.cause {
					want = int64(g.stall)
				}
				got := l.PerStep(l.Usage.Idle[cause])
				if !near(got, want, want/20+int64(40*us)) {
					t.Errorf("a step is idle for %d ns with the cause %v, want %d", got, cause, want)
				}
			}
		})
	}
}

func TestSimpleLoopsComeOutAsBuilt(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newProgram(t, seed)
			var turn []kernel
			for i := range 1 + p.random.IntN(7) {
				turn = append(turn, kernel{fmt.Sprint("k", i), time.Duration(20+p.random.IntN(2000)) * us})
			}
			steps, checkEvery, waits := 30+p.random.IntN(1500), []int{1 << 30, 10, 50, 100}[p.random.IntN(4)], p.random.IntN(3) == 0
			t.Logf("%d steps of %d kernels, checked every %d, waits %v", steps, len(turn), checkEvery, waits)
			p.run(p.kernels("init", p.random.IntN(10), 30)...)
			for n := 1; n <= steps; n++ {
				p.run(turn...)
				if waits {
					p.Sync()
				}
				if n%checkEvery == 0 {
					p.run(kernel{"residual", 100 * us})
					p.download()
					p.Sync()
				}
			}
			p.wantSteps(steps, len(turn))
		})
	}
}

func TestRandomLaunchesHaveNoSteps(t *testing.T) {
	for seed := range *seeds {
		p := newProgram(t, seed)
		different, n := []int{2, 3, 5, 20, 300}[seed%5], 100<<(seed%6)
		for _, k := range p.kernels("k", n, different) {
			p.run(k)
			switch p.random.IntN(40) {
			case 0:
				p.Sync()
			case 1:
				p.upload()
			case 2:
				p.Sleep(time.Duration(p.random.IntN(300)) * ms)
			}
		}
		l := p.end()
		if l != nil {
			t.Errorf("seed %d: %d launches of %d kernels have %d steps of %d launches", seed, n, different, l.Count, l.Launches)
		}
	}
}
