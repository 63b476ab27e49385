package recording

import (
	"math/rand"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/testkit/heap"
)

// intoRing returns a ring, and a stream that feeds it and is in the range "main".
func intoRing(t testing.TB, size int64) (*Ring, *eventtest.Stream) {
	r, err := NewRing(size)
	if err != nil {
		t.Fatal(err)
	}
	s := eventtest.New()
	s.Sink = r.Write
	s.StartJob(1)
	s.StartProcess()
	s.Push("main")
	return r, s
}

func saved(t *testing.T, s *Snapshot) (events []event.Event, warnings string) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	path, _ := SnapshotPath("app", 1, 1)
	if err := s.Save(path, func(text string) { t.Error(text) }); err != nil {
		t.Fatal(err)
	}
	if files, _ := filepath.Glob(filepath.Dir(path) + "/*"); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
	return read(t, path)
}

func only[T event.Event](events []event.Event) (found []T) {
	for _, e := range events {
		if e, ok := e.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

func TestRingOfAShortRunHoldsAllOfIt(t *testing.T) {
	r, _ := NewRing(DefaultRingSize)
	want, _ := read(t, "../../test/testdata/operators.gpuspan")
	for _, e := range want {
		r.Write(e)
	}
	got, warnings := saved(t, r.Snapshot(false, 0))
	if warnings != "" || len(got) != len(want) || !cmp.Equal(got[len(got)-500:], want[len(want)-500:]) {
		t.Errorf("got %d of %d events; %s", len(got), len(want), warnings)
	}
}

func TestRingKeepsThirtySecondsOfProgressAndAllSince(t *testing.T) {
	for _, silence := range []time.Duration{0, time.Hour} {
		r, s := intoRing(t, DefaultRingSize)
		var progress int64
		r.Progress = func() int64 { return progress }
		for range 1234 {
			s.In("step", func() { s.Launch("k", time.Millisecond) })
			progress = s.Now
			s.Sleep(100 * time.Millisecond)
			s.Flush()
		}
		for range silence / time.Second {
			s.Sleep(time.Second)
			s.Flush()
		}
		events, warnings := saved(t, r.Snapshot(true, s.Now))
		calls := only[*event.Call](events)
		kept := time.Duration(progress - calls[0].Time)
		if kept < RingTime || kept > RingTime+21*time.Second || len(only[*event.Work](events)) != len(calls) || len(r.sections) > 6 {
			t.Errorf("after %v: kept %v in %d sections", silence, kept, len(r.sections))
		}
		if only[*event.Push](events)[0].Message != "main" || len(only[*job.Start](events)) != 1 || !only[*job.End](events)[0].Exit.Stopped ||
			strings.Contains(warnings, "damaged") || len(only[*job.Break](events)) > 0 {
			t.Errorf("after %v: the recording is not whole: %s", silence, warnings)
		}
	}
}

func TestRingStaysWithinItsSize(t *testing.T) {
	r, s := intoRing(t, MinRingSize)
	random := rand.New(rand.NewSource(1))
	for range 200_000 { // with no watermark, and within a few seconds
		s.Sleep(time.Duration(random.Intn(20_000)))
		s.Launch("k", time.Microsecond)
		s.Deliver()
		if r.size > MinRingSize {
			t.Fatalf("it holds %d bytes", r.size)
		}
	}
	events, _ := saved(t, r.Snapshot(true, s.Now))
	calls := only[*event.Call](events)
	if r.size < MinRingSize*3/4 || r.sections[0].number == 0 || int(calls[len(calls)-1].Correlation-calls[0].Correlation) != len(calls)-1 {
		t.Errorf("it holds %d calls in %d bytes", len(calls), r.size)
	}
}

func TestRingCostsItsSizeOnceAndASnapshotOutlivesIt(t *testing.T) {
	const size = 8 << 20
	r, s := intoRing(t, size)
	random := rand.New(rand.NewSource(1))
	fillUntil := func(done func() bool) {
		for !done() {
			s.Sleep(time.Duration(random.Intn(20_000)))
			s.Launch("k", time.Microsecond)
			s.Deliver()
		}
	}
	fillUntil(func() bool { return len(r.sections) > 1 })
	before, snapshot := heap.Live(), r.Snapshot(true, s.Now)
	want, _ := saved(t, snapshot)
	launches, unshared := len(only[*event.Call](want)), r.newest().number+1
	fillUntil(func() bool { return r.newest().number > unshared })
	block := r.sections[unshared].events[0]
	fillUntil(func() bool { return r.sections[0].number > unshared })
	if grown := heap.Live() - before; grown > size/4 || block.mapping != nil {
		t.Errorf("the heap grew by %d bytes, and a dropped block has %d", grown, len(block.mapping))
	}
	got, warnings := saved(t, snapshot)
	if len(only[*event.Call](got)) != launches || launches == 0 || warnings != "" {
		t.Errorf("the snapshot had %d launches, and now has %d; %s", launches, len(only[*event.Call](got)), warnings)
	}
}

// BenchmarkRing repeats the kernel launches of a real training run at 200,000 a second, with their stacks and their
// uneven times. At that rate, 100 ns for each launch is 2% of a core.
func BenchmarkRing(b *testing.B) {
	events, _ := read(b, "../../test/testdata/stacks/backward-line.gpuspan")
	calls := slices.DeleteFunc(only[*event.Call](events), func(c *event.Call) bool { return c.Op != event.OpKernel })
	work := slices.DeleteFunc(only[*event.Work](events), func(w *event.Work) bool { return w.Op != event.OpKernel })
	calls, work = calls[max(len(calls)-1000, 0):], work[max(len(work)-1000, 0):]
	// A Listener gives each name one address, and a recording one for each block.
	names := map[string]string{}
	intern := func(name *string) {
		if names[*name] == "" {
			names[*name] = *name
		}
		*name = names[*name]
	}
	for i := range min(len(calls), len(work)) {
		intern(&calls[i].Kernel)
		intern(&work[i].Kernel.Name)
	}
	r, s := intoRing(b, DefaultRingSize)
	var returned event.Return
	var correlation uint32
	var largest int64
	now, random := s.Now, uint64(1)
	jitter := func() int64 {
		random = random*6364136223846793005 + 1442695040888963407
		return int64(random >> 54)
	}
	began := cpuTime()
	for b.Loop() {
		gpu := now
		for i, c := range calls {
			c.Time, c.Correlation = now+jitter(), correlation+uint32(i)
			r.Write(c)
			returned.Header, returned.Correlation = c.Header, c.Correlation
			returned.Time += 3000 + jitter()
			r.Write(&returned)
			now += 5000
		}
		for i, w := range work {
			w.Time, w.Correlation, w.Start = now+int64(i)*40, correlation+uint32(i), gpu+1000+jitter()
			w.End = w.Start + 2500 + jitter()
			r.Write(w)
			gpu = w.End
		}
		r.Write(&event.Watermark{Header: event.Header{Process: 1, Time: now}, GPU: now})
		correlation, largest = correlation+uint32(len(calls)), max(largest, r.size)
	}
	b.ReportMetric(float64(cpuTime()-began)/float64(b.N*len(calls)), "CPU-ns/launch")
	b.ReportMetric(float64(largest)/(1<<20), "MiB")
	b.ReportMetric(time.Duration(now-max(r.sections[0].began, s.Now)).Seconds(), "s-kept")
}

// cpuTime includes the garbage collector's, and leaves out the time that other processes take.
func cpuTime() int64 {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return used.Nano()
}
