package shape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// keptSteps returns the sequence numbers of the traces of that name that are exported.
func keptSteps(p *eventtest.Stream, rate int, name string) (kept []uint64) {
	run(p.Events, 0, rate, func(t *model.Trace, root *shape.Node) {
		if root.Name == name {
			kept = append(kept, t.Sequence)
		}
	})
	return kept
}

// step makes 10 spans, and one more for its idle time if it is a turn of a loop.
func step(p *eventtest.Stream, name string, host, gpu time.Duration) {
	p.In(name, func() {
		for range 9 {
			p.Launch("k", gpu/9)
		}
		p.Sleep(host)
	})
	p.Flush()
}

func TestTheOneSlowStepAmongTenThousandIsExported(t *testing.T) {
	for seed := range uint64(4) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newProgram(seed)
		slow := 500 + random.Uint64N(9500)
		for i := range uint64(10_000) {
			host, gpu := time.Duration(9000+random.IntN(2000))*time.Microsecond, time.Duration(900+random.IntN(200))*time.Microsecond
			switch {
			case i == 0:
				host *= 300
			case i == slow && seed%2 == 0:
				host *= 10
			case i == slow:
				gpu *= 10
			case random.IntN(50) == 0: // lesser hiccups, more than there is room for
				host *= time.Duration(2 + random.IntN(4))
			}
			step(p, "step", host, gpu)
		}
		kept := keptSteps(p, 7, "step")
		t.Logf("%d steps were exported", len(kept))
		if !slices.Contains(kept, slow) || len(kept) > 130 || len(kept) < 70 {
			t.Errorf("seed %d: step %d is not among them, or they are not a hundredth", seed, slow)
		}
	}
}

func TestTheSlowestIsKeptAmongManyThatAreSlow(t *testing.T) {
	p := newProgram(1)
	for i := range 3000 {
		switch {
		case i == 2500:
			step(p, "step", 100*time.Millisecond, 900)
		case i%10 == 9:
			step(p, "step", 10*time.Millisecond, 900)
		default:
			step(p, "step", time.Millisecond, 900)
		}
	}
	kept := keptSteps(p, 1, "step")
	if !slices.Contains(kept, 2500) || len(kept) > 30 {
		t.Errorf("got %v", kept)
	}
}

func TestTheRateHoldsForManyShortProcesses(t *testing.T) {
	for seed := range uint64(8) {
		p := newProgram(seed, "SLURM_JOB_ID=1")
		for number := uint32(2); number < 500; number++ {
			p.Process = number
			p.StartProcess(fmt.Sprint("SLURM_JOB_ID=", seed))
			step(p, "task", 20*time.Millisecond, 900)
			p.Emit(&event.ProcessEnd{})
		}
		// The burst, as much again in debt, and ten seconds' worth.
		kept := keptSteps(p, 20, "task")
		if len(kept)*10 > (60+60+10)*20 {
			t.Errorf("seed %d: kept %d", seed, len(kept))
		}
	}
}

func TestRareTracesAreKept(t *testing.T) {
	p := newProgram(1)
	for i := range 10_000 {
		step(p, "step", 10*time.Millisecond, 900)
		if i%1000 == 999 {
			step(p, "checkpoint", time.Millisecond, 900)
		}
	}
	kept := 0 // each is a trace, or is in the trace of a step
	run(p.Events, 0, 10, func(_ *model.Trace, root *shape.Node) { kept += strings.Count(show(root), "checkpoint(") })
	if kept != 10 {
		t.Errorf("got %d checkpoints", kept)
	}
}

func TestRateIsKeptAfterTheBurstAndSamplingEndsWithTheLoad(t *testing.T) {
	const rate, fast, slow, spans = 22, 10_000, 100, 11
	p := newProgram(1)
	for range fast {
		step(p, "step", 20*time.Millisecond, 900)
	}
	for range slow {
		step(p, "step", time.Second, 900)
	}
	kept := keptSteps(p, rate, "step")
	burst, _ := slices.BinarySearch(kept, 60*rate/spans)
	busy, _ := slices.BinarySearch(kept, fast)
	sustained := float64(busy-burst) * spans / 200
	if burst != 60*rate/spans || sustained > rate || sustained < rate*0.6 || len(kept)-busy < slow-10 {
		t.Errorf("kept %d steps of the burst, then %v spans a second, then %d of %d steps", burst, sustained, len(kept)-busy, slow)
	}
}

func TestRanksOnOtherHostsKeepTheSameSteps(t *testing.T) {
	rank := func(seed uint64, variables ...string) []uint64 {
		random, p := rand.New(rand.NewPCG(seed, 0)), newProgram(seed, variables...)
		for i := range int64(6000) {
			p.Now = max(p.Now, i*int64(10*time.Millisecond)+random.Int64N(int64(time.Millisecond)))
			step(p, "step", 8*time.Millisecond, 900)
		}
		return keptSteps(p, 50, "step")
	}
	first := rank(1, "RANK=0", "SLURM_JOB_ID=7")
	second := rank(2, "RANK=1", "SLURM_JOB_ID=7")
	if !slices.Equal(first, second) || len(first) > 600 {
		t.Errorf("the ranks kept %d and %d steps, not all the same", len(first), len(second))
	}
	if slices.Equal(first, rank(1, "RANK=0", "SLURM_JOB_ID=8")) {
		t.Error("another job kept the same steps")
	}
}
