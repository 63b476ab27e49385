package memory

import (
	"fmt"
	"math/rand"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
)

type script struct {
	*Book
	time  int64
	stack *event.Stack
}

func newScript() *script {
	p := &model.Process{}
	p.SetDevice(&event.Device{UUID: "gpu"})
	return &script{Book: NewBook(p, func(a *model.Account) { p.Accounts = append(p.Accounts, a) })}
}

func (s *script) do(events ...event.Memory) {
	for _, e := range events {
		s.time += int64(time.Millisecond)
		e.Time = s.time
		s.Handle(&e, Code{Stack: s.stack})
	}
}

func (s *script) device() *account { return s.account(model.OnDevice, 0) }

func allocate(address, bytes uint64) event.Memory {
	return event.Memory{Change: event.MemoryAllocated, Kind: event.DeviceMemory, Address: address, Bytes: bytes, Context: 1}
}

func free(address uint64) event.Memory {
	return event.Memory{Change: event.MemoryFreed, Address: address}
}

func as(kind event.MemoryKind, e event.Memory) event.Memory {
	e.Kind = kind
	return e
}

func virtual(change event.MemoryChange, handle, address, bytes uint64) event.Memory {
	return event.Memory{Change: change, Kind: event.DeviceMemory, Handle: handle, Address: address, Bytes: bytes}
}

func TestEachWayOfHoldingMemory(t *testing.T) {
	type events = []event.Memory
	create, mapped, release := virtual(event.MemoryAllocated, 7, 0, 64), virtual(event.MemoryMapped, 7, 640, 64), virtual(event.MemoryFreed, 7, 0, 0)
	unmap := virtual(event.MemoryUnmapped, 0, 576, 256)
	for name, c := range map[string]struct {
		events
		want int64
	}{
		"a free":                  {events{allocate(1, 10), allocate(2, 5), free(1), free(1), free(9)}, 5},
		"a free that fails":       {events{allocate(1, 10), free(1), {Change: event.MemoryKept, Address: 1}}, 10},
		"a tensor in a segment":   {events{allocate(1, 10), as(event.TensorMemory, allocate(1, 4)), as(event.TensorMemory, free(1))}, 10},
		"a graph's node":          {events{as(event.GraphMemory, allocate(1, 10))}, 0},
		"an address given again":  {events{allocate(1, 10), allocate(1, 3)}, 3},
		"the end of a context":    {events{allocate(1, 10), as(event.PooledMemory, allocate(2, 3)), create, {Change: event.MemoryContextEnded, Context: 1}}, 67},
		"a pool on the host":      {events{{Change: event.MemoryPool, Kind: event.PooledHostMemory, Handle: 3}, as(event.PooledMemory, virtual(event.MemoryAllocated, 3, 1, 8))}, 0},
		"released while mapped":   {events{create, mapped, release}, 64},
		"unmapped while held":     {events{create, mapped, unmap}, 64},
		"released and unmapped":   {events{create, mapped, release, unmap}, 0},
		"a handle given again":    {events{create, mapped, release, create}, 128},
		"retained":                {events{create, mapped, virtual(event.MemoryRetained, 7, 650, 0), release, unmap}, 64},
		"another process's":       {events{mapped, release, unmap}, 0},
		"pooled frees are missed": {events{allocate(1, 10), as(event.PooledMemory, allocate(2, 3)), {Change: event.MemoryMissed, Kind: event.PooledMemory}}, 10},
	} {
		s := newScript()
		s.do(c.events...)
		if s.device().Bytes != c.want || s.device().Incomplete != (name == "pooled frees are missed") {
			t.Errorf("%s: %d bytes, want %d; incomplete: %t", name, s.device().Bytes, c.want, s.device().Incomplete)
		}
	}
}

func randomEvent(random *rand.Rand) event.Memory {
	address, handle, bytes := uint64(1+random.Intn(12))*64, uint64(1+random.Intn(4)), uint64(1+random.Intn(1000))
	kind := event.MemoryKind(1 + random.Intn(int(event.TensorMemory)))
	return []event.Memory{
		as(kind, allocate(address, bytes)), as(kind, allocate(address, bytes)), as(kind, free(address)),
		virtual(event.MemoryAllocated, handle, 0, bytes), virtual(event.MemoryMapped, handle, address, 64),
		virtual(event.MemoryFreed, handle, 0, 0), virtual(event.MemoryUnmapped, 0, address, 128),
	}[random.Intn(7)]
}

func TestHoldersAddUpToThePeakAndARestatedBookAgrees(t *testing.T) {
	stacks := []*event.Stack{nil, eventtest.NewStack("a.py:1 f"), eventtest.NewStack("a.py:2 f")}
	held := func(s *script) (bytes [model.Stores]int64) {
		for _, a := range s.accounts {
			bytes[a.Store] += a.Bytes
		}
		return bytes
	}
	for seed := range int64(200) {
		random, whole, restated := rand.New(rand.NewSource(seed)), newScript(), newScript()
		for i := range 200 {
			e := randomEvent(random)
			whole.stack = stacks[random.Intn(len(stacks))]
			whole.do(e)
			if i == 100 {
				restated.Restore(whole.Restate(event.Header{}, 0))
			} else if i > 100 {
				restated.do(e)
			}
			if i >= 100 && held(whole) != held(restated) {
				t.Fatalf("seed %d, event %d: %v, and after restating %v", seed, i, held(whole), held(restated))
			}
		}
		whole.Close(whole.time, false)
		for _, a := range whole.accounts {
			var sum int64
			for _, h := range model.ByLine(a.AtPeak) {
				sum += h.Bytes
			}
			if sum != a.Peak || a.Bytes < 0 {
				t.Fatalf("seed %d: the holders of %s have %d, and its peak is %d", seed, a.Name(), sum, a.Peak)
			}
		}
	}
}

func TestWhatDoesNotFitInARestatementIsSaidToBeMissed(t *testing.T) {
	s, restated := newScript(), newScript()
	s.do(as(event.PinnedMemory, allocate(1<<40, 1<<20)))
	for i := range uint64(maxRestated + 1) {
		s.do(as(event.TensorMemory, allocate(i+1, 512)))
	}
	restated.Restore(s.Restate(event.Header{}, 0))
	if !restated.account(model.InTensors, 0).Incomplete || restated.account(model.Pinned, 0).Incomplete {
		t.Error("only the tensors should be incomplete")
	}
}

func (s *script) read(used int64, users ...event.User) {
	s.time += 2 * quiet
	s.Read(&event.Reading{Header: event.Header{Time: s.time}, UUID: "gpu", MemoryUsed: used, MemoryTotal: 1000, Users: users}, 1)
}

func TestADeathIsBalancedOnlyByQuietReadings(t *testing.T) {
	other := event.User{PID: 9, Memory: 200}
	s := newScript()
	s.do(allocate(1, 100))
	s.read(350, other, event.User{Process: 1, Memory: 150})
	s.time += 2 * quiet
	s.do(allocate(2, 300))
	s.read(950, other, event.User{Process: 1, Memory: 750}) // it has the next allocation already
	s.do(allocate(3, 300), event.Memory{Change: event.MemoryRefused, Kind: event.DeviceMemory, Bytes: 80, Free: 50, Total: 1000})
	s.Advance(s.time + 2*quiet)
	want := &model.Balance{At: s.time, Total: 1000, Free: 50, Held: 700, Rest: 50, Others: 200, Users: []event.User{other}}
	if diff := cmp.Diff(want, s.Refused().Balance); diff != "" {
		t.Error(diff)
	}
	s.do(free(3), allocate(4, 80))
	if s.Refused() != nil {
		t.Error("the retry has succeeded")
	}

	s = newScript()
	s.do(allocate(1, 100))
	s.read(350, other, event.User{PID: 8, Memory: 150})
	s.Advance(s.time + 2*quiet)
	got := s.device().Balance
	if !got.Mixed || got.Rest != 250 || got.Others != 0 || got.Users != nil {
		t.Errorf("with the process not among the users: %+v", got)
	}
}

func TestAnAbsurdRequestKeepsItsSize(t *testing.T) {
	s := newScript()
	s.do(event.Memory{Change: event.MemoryRefused, Kind: event.DeviceMemory, Bytes: 1 << 50})
	s.Fail(&event.Failure{Header: event.Header{Time: s.time}, Bytes: 1 << 50}, Code{})
	if s.Refused().Asked != 1<<50 {
		t.Errorf("got %d", s.Refused().Asked)
	}
}

func TestOnlyASteadyRiseInLikeStepsIsGrowth(t *testing.T) {
	const mib, steps = 1 << 20, 400
	// Each case returns the MiB that a step allocates and keeps, and the step's work.
	type step func(i int, random *rand.Rand) (kept uint64, work int64)
	when := func(condition bool, n int) uint64 {
		if condition {
			return uint64(n)
		}
		return 0
	}
	for name, c := range map[string]struct {
		step
		want int64 // MiB a step
	}{
		"a leak":             {func(int, *rand.Rand) (uint64, int64) { return 4, 1000 }, 4},
		"a leak in a pool":   {func(i int, _ *rand.Rand) (uint64, int64) { return when(i%10 == 0, 20), 1000 }, 2},
		"a late leak":        {func(i int, _ *rand.Rand) (uint64, int64) { return when(i > 250, 4), 1000 }, 4},
		"a leak in any work": {func(_ int, r *rand.Rand) (uint64, int64) { return 4, 950 + r.Int63n(100) }, 4},
		"a warm-up":          {func(i int, _ *rand.Rand) (uint64, int64) { return when(i < 150, 20), 1000 }, 0},
		"longer inputs":      {func(i int, _ *rand.Rand) (uint64, int64) { return 2, int64(1000 + i) }, 0},
		"larger blocks":      {func(i int, _ *rand.Rand) (uint64, int64) { return when(i%8 == 0, 100+i/8), 1000 }, 0},
		"rare records":       {func(i int, r *rand.Rand) (uint64, int64) { return when(r.Intn(i+1) < 3, 20), 1000 }, 0},
	} {
		for seed := range int64(20) {
			s, loop, random := newScript(), &model.Loop{}, rand.New(rand.NewSource(seed))
			for i := range steps {
				stretch := model.Stretch{Phase: model.Steady, Loop: loop, Index: uint64(i), From: s.time}
				kept, work := c.step(i, random)
				before := s.device().Bytes
				s.stack = eventtest.NewStack("a.py:1 scratch")
				s.do(as(event.TensorMemory, allocate(1, 99*mib)))
				if kept > 0 {
					s.stack = eventtest.NewStack("a.py:2 keeps")
					s.do(allocate(uint64(i+2), kept*mib))
				}
				s.do(as(event.TensorMemory, free(1)))
				s.time = stretch.From + int64(10*time.Millisecond)
				stretch.To, stretch.Kernels.Time = s.time, work
				s.Stepped(&stretch)
				if stretch.PeakMemory != before+int64(kept*mib) || stretch.PeakTensors != 99*mib {
					t.Fatalf("%s: step %d has the peaks %d and %d", name, i, stretch.PeakMemory, stretch.PeakTensors)
				}
			}
			g, got := s.device().Growth, int64(0)
			if g != nil {
				got = (g.PerStep + mib/2) / mib
			}
			if got != c.want || g != nil && fmt.Sprint(model.SiteOf(g.Holders[0].Stack)) != "a.py:2" {
				t.Errorf("%s, seed %d: %+v", name, seed, g)
			}
		}
	}
}

func TestALeakShowsThroughWhatEachStepLeavesToTheNext(t *testing.T) {
	const mib = 1 << 20
	for seed := range int64(50) {
		for _, leak := range []uint64{0, 4} {
			s, loop, random := newScript(), &model.Loop{}, rand.New(rand.NewSource(seed))
			for i := range uint64(400) {
				stretch := model.Stretch{Phase: model.Steady, Loop: loop, Index: i, From: s.time + 1}
				// A step's output has any size, and lives until the next step has made its own.
				s.do(allocate(1+i%2, uint64(1+random.Intn(80))*mib), free(2-i%2), allocate(3+i, leak*mib))
				stretch.To = s.time + 1
				s.Stepped(&stretch)
			}
			if (s.device().Growth != nil) != (leak > 0) {
				t.Errorf("seed %d, %d MiB a step: %+v", seed, leak, s.device().Growth)
			}
		}
	}
}

func TestLibrariesAreNamed(t *testing.T) {
	for want, files := range map[string][]string{
		"NCCL":    {"/lib/libcuda.so.1", "/lib/libcudart.so.13", "/x/site-packages/nvidia/nccl/lib/libnccl.so.2", "/lib/libtorch_cuda.so"},
		"cuDNN":   {"/lib/libcudnn_ops.so.9"},
		"PyTorch": {"/x/dist-packages/torch/nn/modules/module.py"},
		"":        {"/lib/libcuda.so.1", "/home/app"},
	} {
		stack := new(event.Stack)
		for _, file := range files {
			stack.Frames = append(stack.Frames, event.Frame{File: file})
		}
		if libraryOf(stack) != want {
			t.Errorf("%v: got %q, want %q", files, libraryOf(stack), want)
		}
	}
}

func BenchmarkAPooledAllocationAndItsFree(b *testing.B) {
	s := newScript()
	s.stack = eventtest.NewStack("a.py:1 f")
	for b.Loop() {
		s.do(as(event.PooledMemory, allocate(64, 4096)), as(event.PooledMemory, free(64)))
	}
}

func TestTheDriversReserveIsNotFree(t *testing.T) {
	s := newScript()
	s.do(allocate(1, 100))
	s.time += 2 * quiet
	s.Read(&event.Reading{Header: event.Header{Time: s.time}, UUID: "gpu", MemoryUsed: 350, MemoryReserved: 50, MemoryTotal: 1000}, 1)
	s.Advance(s.time + 2*quiet)
	got := s.process.Accounts[0].Balance
	if got == nil || got.Total != 950 || got.Free != 600 {
		t.Errorf("got %+v", got)
	}
}
