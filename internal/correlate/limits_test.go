package correlate

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/testkit/heap"
)

// A bulk feeds a Correlator more events than a script could, and counts the ranges that come out.
// Unlike an eventtest.Stream it reuses its events, so that tests can count the Correlator's allocations.
type bulk struct {
	*Correlator
	h                              event.Header
	ranges, unfinished, incomplete int
	last                           model.Range // the latest root
	warnings                       []string

	start event.RangeStart
	end   event.RangeEnd
	push  event.Push
	pop   event.Pop
	call  event.Call
	ret   event.Return
	work  event.Work
}

func newBulk() *bulk {
	b := &bulk{h: event.Header{Process: 1, Thread: 1, Time: 1}}
	b.Correlator = New(Config{}, sampling.Sampler{}, func(t *model.Trace) model.Receipt {
		if t.Root.IsRange() {
			b.last.Name, b.last.Busy, b.last.Ops, b.last.Incomplete = t.Root.Name, t.Root.Busy, t.Root.Ops, t.Root.Incomplete
		}
		b.count(t.Root)
		return model.Receipt{}
	}, func(text string) { b.warnings = append(b.warnings, text) })
	b.Handle(&job.Start{PID: 1})
	b.Handle(&event.ProcessStart{Header: b.h, PID: 1})
	return b
}

func (b *bulk) count(r *model.Range) {
	if r.IsRange() {
		b.ranges++
		if r.Unfinished {
			b.unfinished++
		}
		if r.Incomplete {
			b.incomplete++
		}
	}
	for _, child := range r.Ranges {
		b.count(child)
	}
}

func (b *bulk) header() event.Header {
	b.h.Time += 100
	return b.h
}

func (b *bulk) begin(id int, name string) {
	b.start.Header, b.start.ID, b.start.Message = b.header(), uint64(id+1), name
	b.Handle(&b.start)
}

func (b *bulk) finish(id int) {
	b.end.Header, b.end.ID = b.header(), uint64(id+1)
	b.Handle(&b.end)
}

func (b *bulk) enter(name string) {
	b.push.Header, b.push.Message = b.header(), name
	b.Handle(&b.push)
	b.push.Depth++
}

func (b *bulk) leave() {
	b.push.Depth--
	b.pop.Header, b.pop.Depth = b.header(), b.push.Depth
	b.Handle(&b.pop)
}

// launch returns the record of a kernel of 50 ns, which is valid until the next launch.
func (b *bulk) launch() *event.Work {
	id := b.call.Correlation + 1
	b.call.Header, b.call.Correlation, b.call.Op = b.header(), id, event.OpKernel
	b.ret.Header, b.ret.Correlation = b.header(), id
	b.Handle(&b.call)
	b.Handle(&b.ret)
	b.work = event.Work{Header: b.h, Start: b.h.Time, End: b.h.Time + 50, Correlation: id, Op: event.OpKernel}
	return &b.work
}

// wait lets time pass. With delivered, no work is still to come.
func (b *bulk) wait(d time.Duration, delivered bool) {
	b.h.Time += int64(d)
	mark := event.Watermark{Header: b.header()}
	if delivered {
		mark.GPU = b.h.Time
	}
	b.Handle(&mark)
}

// word gives names that are no twins.
func word(i int) string { return fmt.Sprint("r", i) }

// If any step took time in proportion to the open ranges, this would not end in minutes.
func TestManyOpenRequestsAllKeepTheirEnds(t *testing.T) {
	const n = 60_000
	for _, c := range []struct {
		name  string
		named func(int) string
		order func([]int)
		lasts time.Duration
	}{
		{"oldest first", word, func([]int) {}, 6 * time.Second},
		{"newest first", func(int) string { return "request" }, slices.Reverse[[]int], 2 * time.Second},
		{"any order", func(i int) string { return fmt.Sprint("request ", i) }, func(ids []int) {
			rand.New(rand.NewPCG(1, 0)).Shuffle(n, func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		}, 6 * time.Second},
	} {
		b, ids := newBulk(), make([]int, n)
		b.enter("main")
		for i := range ids {
			ids[i] = i
			b.begin(i, c.named(i))
		}
		b.wait(c.lasts, true)
		c.order(ids)
		for i, id := range ids {
			b.finish(id)
			if i%4 == 0 {
				b.enter("op")
				b.Handle(b.launch())
				b.leave()
				b.Handle(&event.DomainEnd{Header: b.header(), Domain: "other"})
				b.Handle(&event.Switch{Header: b.header(), On: true})
			}
			if i%256 == 0 {
				b.wait(0, true)
			}
		}
		b.leave()
		b.Close()
		if b.ranges != n+n/4+1 || b.unfinished+b.incomplete > 0 || b.last.Ops != n/4 || b.warnings != nil {
			t.Errorf("%s: %d ranges, %d unfinished, %d incomplete, %d kernels in %s, %q", c.name, b.ranges, b.unfinished, b.incomplete, b.last.Ops, b.last.Name, b.warnings)
		}
	}
}

func longName(i int) string { return word(i) + strings.Repeat("x", 4000) }

func TestRangesThatAreNeverEndedAreCutByBytesAndSaidOnce(t *testing.T) {
	const n = 50_000
	before, b := heap.Live(), newBulk()
	name := strings.Repeat("x", 4000)
	for i := range n {
		b.begin(i, strings.Clone(name))
	}
	used := heap.Live() - before
	if used > maxOpenBytes*11/10 || b.unfinished == 0 || b.unfinished > n/2 || len(b.warnings) != 1 || !strings.Contains(b.warnings[0], "ended early") {
		t.Errorf("%d MiB are in use, %d ranges were ended, and the warnings are %q", used>>20, b.unfinished, b.warnings)
	}
}

func TestLongNamesTakeBoundedMemory(t *testing.T) {
	for _, c := range []struct {
		name     string
		count    int
		limit    int
		generate func(b *bulk, i int)
	}{
		{"in an open range", 15_000, maxHeldText, func(b *bulk, i int) {
			if i == 0 {
				b.enter("main")
			}
			b.enter(longName(i))
			b.leave()
		}},
		{"in traces that wait", 35_000, maxWaitingText + 16<<20, func(b *bulk, i int) {
			b.enter(longName(i))
			b.launch()
			b.leave()
		}},
		{"of streams", 15_000, maxNameText, func(b *bulk, i int) {
			b.Handle(&event.Name{Header: b.header(), Of: event.NamedStream, ID: uint64(i), Text: longName(i)})
		}},
	} {
		before, b := heap.Live(), newBulk()
		for i := range c.count {
			c.generate(b, i)
			if i%100 == 0 {
				b.wait(0, false)
			}
		}
		used := heap.Live() - before
		if used > c.limit*14/10 {
			t.Errorf("%s: %d MiB are in use", c.name, used>>20)
		}
		b.Close()
		if uint64(b.ranges) != b.Ledger().Ranges {
			t.Errorf("%s: %d ranges of %d came out", c.name, b.ranges, b.Ledger().Ranges)
		}
	}
}

func TestGraphsRememberBoundedTextAndSaySo(t *testing.T) {
	b := newBulk()
	b.Handle(&event.Graph{Header: b.header(), Change: event.GraphCreated, ID: 1})
	name := longName(0)
	for i := range uint64(20_000) {
		b.enter(name)
		b.Handle(&event.Graph{Header: b.header(), Change: event.GraphNodeAdded, ID: 1, Node: i})
		b.leave()
	}
	graphs := b.processes[1].graphs
	_, nodes, _ := graphs.Size()
	if nodes != 64<<20/len(name)+1 || len(b.warnings) != 1 {
		t.Errorf("%d nodes are known, with the warnings %q", nodes, b.warnings)
	}
	b.Handle(&event.Graph{Header: b.header(), Change: event.GraphDestroyed, ID: 1})
	b.wait(0, true)
	_, _, text := graphs.Size()
	if text != 0 {
		t.Errorf("%d bytes are still counted", text)
	}
}

func TestDeepestRangesGoSideBySideAndKeepTheOuterTotals(t *testing.T) {
	for depth, lasts := range map[int]time.Duration{maxDepth + 10: 0, maxContainerDepth + 10: 6 * time.Second} {
		b := newBulk()
		for range depth {
			b.enter("d")
			b.Handle(b.launch())
		}
		b.wait(lasts, true)
		for range depth {
			b.leave()
		}
		b.Close()
		if b.ranges != depth || b.unfinished > 0 || b.incomplete != 10 || b.last.Busy != int64(50*depth) || len(b.warnings) != 1 {
			t.Errorf("of %d: %d ranges, %d unfinished, %d incomplete, %d ns busy, %q", depth, b.ranges, b.unfinished, b.incomplete, b.last.Busy, b.warnings)
		}
	}
}

func TestContainerCountsWorkThatComesAfterManyLaterPieces(t *testing.T) {
	const n = 150_000
	b := newBulk()
	b.enter("main")
	b.wait(6*time.Second, true)
	step := func() {
		b.enter("step")
		for range 1000 {
			b.Handle(b.launch())
		}
		b.leave()
	}
	b.enter("slow")
	late := *b.launch()
	b.leave()
	for range n / 1000 {
		step()
		b.wait(40*time.Millisecond, false)
	}
	b.Handle(&late)
	b.wait(2*time.Second, true)
	for range n / 1000 * 11 / 10 {
		step()
		b.wait(time.Second, true)
	}
	kept := len(b.processes[1].open.oldest().container.trace.totals.pieces)
	b.leave()
	b.Close()
	want := int64(50 * (n + n*11/10 + 1))
	if b.last.Busy != want || b.last.Incomplete || kept > 4*minUnmerged {
		t.Errorf("%s was busy for %d ns of %d, and kept %d pieces", b.last.Name, b.last.Busy, want, kept)
	}
}

func TestContainerIsFlaggedIfWorkComesTooLateForIt(t *testing.T) {
	checkRules(t, []rule{{"after ten seconds", "+main 6s +a k - 11s == -", "^a~ ^<a>(k) main~"}})
}

func TestAnOpenRangeIsChargedForItsWholeNode(t *testing.T) {
	size := reflect.TypeFor[rangeNode]().Size()
	if size > rangeBytes {
		t.Errorf("a node takes %d bytes", size)
	}
}

// allocationsOfStep returns the allocations of each call of step, once its loop has been found.
func (b *bulk) allocationsOfStep(runs int, step func()) float64 {
	var mark event.Watermark
	turn := func() {
		step()
		b.h.Time += int64(time.Millisecond)
		mark.Header, mark.GPU = b.header(), b.h.Time
		b.Handle(&mark)
	}
	for range 300 {
		turn()
	}
	return testing.AllocsPerRun(runs, turn)
}

func TestLargeTracesAllocateNothingPerLaunch(t *testing.T) {
	b := newBulk()
	allocations := b.allocationsOfStep(20, func() {
		b.enter("step")
		for range 1000 {
			b.Handle(b.launch())
		}
		b.leave()
	})
	// The root's list of calls doubles six times before it moves to a spare long list.
	if allocations > 6 {
		t.Errorf("a trace makes %v allocations", allocations)
	}
}

func TestStepsAllocateNothing(t *testing.T) {
	b := newBulk()
	b.begin(0, "main")
	b.wait(6*time.Second, true)
	allocations := b.allocationsOfStep(1000, func() {
		b.enter("step")
		b.begin(1, "layer 1")
		b.Handle(b.launch())
		b.finish(1)
		b.leave()
	})
	if allocations > 0 {
		t.Errorf("a step makes %v allocations", allocations)
	}
}

// BenchmarkStep is of a hundred operators with a kernel each.
func BenchmarkStep(bench *testing.B) {
	b := newBulk()
	for bench.Loop() {
		b.enter("step")
		for range 100 {
			b.enter("op")
			b.Handle(b.launch())
			b.leave()
		}
		b.leave()
		b.wait(0, true)
	}
}

// BenchmarkRequest ends the oldest of many started ranges, and starts another.
func BenchmarkRequest(bench *testing.B) {
	for _, open := range []int{1, 160, 16_000} {
		bench.Run(fmt.Sprint(open, " open"), func(bench *testing.B) {
			b := newBulk()
			for i := range open {
				b.begin(i, "request")
			}
			for i := 0; bench.Loop(); i++ {
				b.finish(i)
				b.begin(i+open, "request")
			}
		})
	}
}
