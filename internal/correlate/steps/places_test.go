package steps_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

var lines = func() (stacks [10]*event.Stack) {
	for i := range stacks {
		stacks[i] = eventtest.NewStack("/lib/torch.py:1 call", fmt.Sprintf("a.py:%d f", i))
	}
	return stacks
}()

// checkPlaces checks what must hold of any stretch's places.
func checkPlaces(t testing.TB, s *model.Stretch) {
	t.Helper()
	left, from := s.Idle, s.Start
	for _, place := range s.Places {
		left[place.Cause] -= place.Time
		if place.Time <= 0 || left[place.Cause] < 0 {
			t.Errorf("the places %+v do not fit the idle time %v", s.Places, s.Idle)
		}
	}
	for _, spell := range s.Spells {
		if spell.Start < from || spell.Start+spell.Time > s.End {
			t.Errorf("the spells %+v are out of order, or outside their stretch", s.Spells)
		}
		from = spell.Start + spell.Time
	}
}

// item waits as PyTorch does to read a number: a blocking copy, and then a wait that returns at once.
func (p *program) item() {
	p.CallWith(event.Call{Op: event.OpMemcpy, Synchronous: true}, func() {
		p.Queue(event.Work{Op: event.OpMemcpy, Copy: event.Copy{Kind: 2, Source: 3, Destination: 1}, Bytes: 4}, 2*us)
		p.Now = p.GPUIdleAt() + int64(us)
	})
	p.Sync()
}

func (p *program) away(line int, d time.Duration, state event.ThreadState) {
	p.At(lines[line], func() { p.Away(d, state) })
}

func (p *program) onThread(id uint32, body func()) {
	p.Thread = id
	body()
	p.Thread = 1
}

func TestIdleTimeGoesToTheCodeBehindIt(t *testing.T) {
	const autograd, other = 2, 3
	type times = map[string]time.Duration
	for name, c := range map[string]struct {
		between func(*program) // what comes after the 10 ms of work of each step
		want    times
	}{
		"the wait that drained the queue, and not the innocent ones after it": {func(p *program) {
			p.At(lines[1], p.item)
			p.At(lines[2], p.item)
			p.At(lines[3], p.Sync)
			p.Sleep(2 * ms)
		}, times{"sync 1": 2 * ms}},
		"the long wait, and not one before it that returned at once": {func(p *program) {
			p.At(lines[1], func() { p.spend(event.OpEventSync, us) })
			p.At(lines[2], p.Sync)
			p.Sleep(2 * ms)
		}, times{"sync 2": 2 * ms}},
		"the long wait, and not a later one that found little to wait for": {func(p *program) {
			p.At(lines[1], p.Sync)
			p.Launch("tiny", 5*us)
			p.At(lines[2], p.Sync)
			p.Sleep(2 * ms)
		}, times{"sync 1": 2 * ms}},
		"each allocation and free by its time": {func(p *program) {
			p.Sync()
			p.At(lines[1], func() { p.spend(event.OpFree, 3*ms) })
			p.At(lines[2], func() { p.spend(event.OpAlloc, ms) })
		}, times{"alloc 1": 3 * ms, "alloc 2": ms}},
		"the load, with the compiling before it": {func(p *program) {
			p.Sync()
			p.Sleep(9 * ms)
			p.At(lines[1], func() { p.spend(event.OpLoad, ms) })
		}, times{"compile 1": 10 * ms}},
		"samples, but not those while the GPU was busy": {func(p *program) {
			p.away(1, 10*ms-30*us, event.Running)
			p.away(2, 6*ms, event.Running)
			p.away(3, 14*ms, event.WaitingForGIL)
		}, times{"host 2 running": 6 * ms, "host 3 waiting for the GIL": 14 * ms}},
		"samples by the time that they stand for": {func(p *program) {
			p.Sync()
			p.away(1, 10*ms, event.Running)
			p.Sleep(39 * ms)
			p.Emit(&event.Sample{Stack: lines[2], State: event.Sleeping, Age: 5})
			p.Sleep(21 * ms)
		}, times{"host 1 running": 29 * ms, "host after 2 sleeping": 41 * ms}},
		"no line for a gap without a sample": {func(p *program) {
			p.away(1, 10*ms-30*us, event.Running)
			p.Sleep(1500 * us)
		}, times{}},
		"no sample from another absence": {func(p *program) {
			p.Sync()
			p.away(1, 8*ms, event.Running)
			p.spend(event.OpLookup, us)
			p.Sleep(3 * ms)
		}, times{"host 1 running": 8 * ms}},
		"the thread whose launch ended the gap": {func(p *program) {
			p.Sync()
			for range 5 {
				p.onThread(other, func() { p.away(2, 2*ms, event.Sleeping) })
				p.away(1, 2*ms, event.Running)
			}
		}, times{"host 1 running": 20 * ms}},
		"the thread that a helper works for": {func(p *program) {
			p.Sync()
			for range 5 {
				p.onThread(autograd, func() { p.Sample(event.Running) })
				p.away(1, 4*ms, event.Sleeping)
			}
			p.onThread(autograd, func() { p.Launch("backward", 50*us) })
		}, times{"host 1": 20 * ms}},
		"the late launch": {func(p *program) {
			p.Now = p.GPUIdleAt() + int64(200*us)
			p.At(lines[1], func() { p.Launch("late", 50*us) })
		}, times{"launch 1": 200 * us}},
	} {
		p := newProgram(t, 1)
		p.onThread(autograd, func() { p.Emit(&event.ThreadStart{Name: "pt_autograd_0"}) })
		p.onThread(other, func() { p.Launch("prefetch", us) })
		for range 20 {
			for i := range 10 {
				p.Launch(fmt.Sprint("layer", i), ms)
			}
			c.between(p)
			p.flush()
		}
		p.end()
		step, got, largest := p.stretches[len(p.stretches)/2], times{}, model.Place{}
		for _, place := range step.Places {
			key := fmt.Sprint(place.Cause, map[bool]string{false: " ", true: " after "}[place.Stale], place.Stack.Site().Line)
			if place.State != 0 {
				key += " " + place.State.String()
			}
			if place.Time > int64(50*us) {
				got[key] += time.Duration(place.Time)
			}
			if place.Time > largest.Time {
				largest = place
			}
		}
		right := len(got) == len(c.want)
		for key, d := range c.want {
			right = right && near(int64(got[key]), int64(d), int64(d/20))
		}
		if !right {
			t.Errorf("%s: got %v of %v", name, got, step.Idle)
		}
		g := step.Gaps[len(step.Gaps)-1]
		if g.Stack != largest.Stack || g.State != largest.State || g.Stale != largest.Stale {
			t.Errorf("%s: the gap is %+v", name, g)
		}
	}
}

func TestAGapIsNamedForItsSiteEvenIfThatHasManyStacks(t *testing.T) {
	p := newProgram(t, 1)
	p.Launch("first", us)
	for i := range 100 {
		p.At(eventtest.NewStack(fmt.Sprintf("/lib/decode.py:%d f", i), "a.py:1 f"), func() { p.Away(2*ms, event.Running) })
	}
	p.away(2, 20*ms, event.Running)
	p.Launch("second", us)
	p.end()
	line := p.stretches[0].Gaps[0].Stack.Site().Line
	if line != 1 {
		t.Errorf("the gap is at line %d", line)
	}
}

func TestTheGapBeforeACompilersTrialGoesOnlyToTheUsersCode(t *testing.T) {
	for frame, want := range map[string]bool{"train.py:60 main": true, "/usr/lib/xla.so:1 Memset32": false} {
		p := newProgram(t, 1)
		p.run(kernel{"init", ms})
		p.PushWith(event.Push{Annotation: event.Annotation{Domain: naming.XLADomain, Message: "XlaCompile:#module=jit_step#"}})
		p.Sleep(50 * ms)
		p.At(eventtest.NewStack(frame), func() { p.run(kernel{"trial", ms}) })
		p.PopWith(event.Pop{Domain: naming.XLADomain})
		p.end()
		var compiling int64
		placed := false
		for _, s := range p.stretches {
			compiling, placed = compiling+s.Idle[model.IdleCompile], placed || len(s.Places) > 0
		}
		if compiling < int64(40*ms) || placed != want {
			t.Errorf("at %s, the stretches are %+v", frame, p.stretches)
		}
	}
}
