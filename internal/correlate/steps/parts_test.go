package steps_test

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// These tests are of steps whose parts could pass for steps themselves.

func TestARangeAroundOnePhaseIsNotTheStep(t *testing.T) {
	p := newProgram(t, 1)
	forward, backward := p.model(8), p.kernels("b", 170, 20)
	p.repeat(50, func() {
		p.In("forward", func() { p.run(forward...) })
		p.In("backward", func() { p.run(backward...) })
	})
	if l := p.wantSteps(50, len(forward)+len(backward)); l.Range != "" {
		t.Errorf("the steps are the ranges %q", l.Range)
	}
}

func TestLayersOutsideTheRangeOfAStepAreNoLoop(t *testing.T) {
	for _, name := range []string{"step", "backward"} {
		for _, steps := range []int{30, 400} {
			t.Run(fmt.Sprint(name, steps), func(t *testing.T) {
				p := newProgram(t, 1)
				layers, ranged := p.model(12), p.kernels("b", 300, 20)
				for n := range steps {
					for _, k := range layers {
						p.run(k)
						if n == 0 { // libraries load in the first pass
							p.Sleep(15 * ms)
						}
					}
					p.In(name, func() { p.run(ranged...) })
				}
				l := p.wantSteps(steps, len(layers)+len(ranged))
				if len(p.loops.Sorted()) != 1 || int(l.Steady.Count) < steps-5 {
					t.Errorf("there are %d loops, and %d steady steps", len(p.loops.Sorted()), l.Steady.Count)
				}
			})
		}
	}
}

func TestLayersThatRanAloneAtFirstDoNotInterruptRangedSteps(t *testing.T) {
	p := newProgram(t, 1)
	layer, ranged := p.model(1)[1:11], p.kernels("b", 300, 20)
	p.repeat(200, func() { p.run(layer...); p.Sleep(10 * ms) })
	p.repeat(200, func() {
		p.run(slices.Repeat(layer, 12)...)
		p.In("step", func() { p.run(ranged...) })
	})
	// The layers stay the steps until the ranges are believed.
	if l := p.wantSteps(200, 420); l.Steady.Count < 170 {
		t.Errorf("%d steps are steady", l.Steady.Count)
	}
}

func TestMicroBatchesEndWithTheOptimizerHoweverSmallItIs(t *testing.T) {
	for _, batches := range []int{2, 3, 4, 5, 10, 40} {
		// The optimizer may come in either half of the turns. Later micro-batches add to the gradients.
		for _, c := range []struct{ first, adds int }{{0, 0}, {0, 12}, {1, 0}, {1, 12}} {
			t.Run(fmt.Sprint(batches, c), func(t *testing.T) {
				p := newProgram(t, 1)
				pass := slices.Concat(p.model(8), p.kernels("b", 170, 20))
				for n := c.first; n < 20*batches+c.first; n++ {
					p.upload()
					p.run(pass...)
					if n%batches > 0 {
						p.run(slices.Repeat([]kernel{{"add", 2 * us}}, c.adds)...)
					}
					if n%batches == batches-1 {
						p.run(kernel{"fused_adam", 5 * us})
						p.download()
						p.Sync()
					}
				}
				p.wantSteps(20, 0)
			})
		}
	}
}

func TestAnAverageOfTheWeightsNowAndThenEndsNoStep(t *testing.T) {
	p := newProgram(t, 1)
	step := slices.Concat(p.model(8), p.kernels("b", 170, 20), []kernel{{"fused_adam", 50 * us}})
	p.repeat(20, func() {
		p.repeat(10, func() { p.upload(); p.run(step...) })
		p.run(kernel{"triton_for_fused_0", 50 * us})
	})
	p.wantSteps(200, 0)
}

// Reinforcement learning generates for a long time, and then trains, in each of its steps.
func TestARangeNamedStepMayHoldALongLoop(t *testing.T) {
	for _, c := range []struct {
		tokens int
		pause  time.Duration
	}{{100, 20 * ms}, {600, 5 * ms}, {600, 20 * ms}, {600, 100 * ms}, {3000, 20 * ms}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := newProgram(t, 1)
			training := p.kernels("b", 300, 20)
			p.repeat(12, func() {
				p.In("step", func() {
					p.repeat(c.tokens, func() { p.run(p.model(1)...); p.download(); p.Sync(); p.Sleep(c.pause) })
					p.run(training...)
				})
			})
			l := p.wantSteps(12, 0)
			if l.Range != "step" || l.Count != 12 || l.Steady.Count < 5 {
				t.Errorf("the steps are %d ranges %q, of which %d are steady", l.Count, l.Range, l.Steady.Count)
			}
		})
	}
}
