package pprof

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// profileOf ends a run, and returns its profile and the tables that a report of it has.
func profileOf(t *testing.T, s *eventtest.Stream) (*profile.Profile, *stats.Tables) {
	t.Helper()
	var sums Profile
	tables := &stats.Tables{Detailed: true}
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{&sums, tables}})
	s.Flush()
	s.End(job.Exit{Known: true})
	for _, e := range s.Events {
		p.Handle(e)
	}
	p.Close()
	var out bytes.Buffer
	if err := sums.Write(&out, []*stats.Run{&p.Run}, nil); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	return parsed, tables
}

// pathOf returns a sample's locations from the innermost, without the program's.
func pathOf(s *profile.Sample) string {
	var names []string
	for _, l := range s.Location[:len(s.Location)-1] {
		line := l.Line[0]
		if line.Line == 0 {
			names = append(names, line.Function.Name)
		} else {
			names = append(names, fmt.Sprintf("%s:%d %s", line.Function.Filename, line.Line, line.Function.Name))
		}
	}
	return strings.Join(names, " < ")
}

func TestNamesAreBoundedByBytes(t *testing.T) {
	var p Profile
	long := strings.Repeat("x", 16_000)
	var last *node
	for i := range 3000 {
		last = p.push(&p.root, fmt.Sprint(long, i))
	}
	size := 0
	for name := range p.root.children {
		size += len(name)
	}
	if size > maxNameBytes+17_000 || last.name != otherStacks {
		t.Errorf("they take %d bytes, and the last is %.20q", size, last.name)
	}
}

func TestGPUTimeIsSummedByRangeStack(t *testing.T) {
	s := eventtest.Started()
	for i := range 3 {
		s.In(fmt.Sprint("step ", i), func() {
			s.In("no work", s.Sync)
			s.In("forward", func() { s.Launch("gemm", 100) })
			s.Launch("add", 10)
		})
	}
	parsed, _ := profileOf(t, s)
	var got []string
	for _, sample := range parsed.Sample {
		got = append(got, fmt.Sprint(sample.Value, " ", pathOf(sample)))
	}
	if !slices.Equal(got, []string{"[3 30] add < step N", "[3 300] gemm < forward < step N"}) {
		t.Errorf("got %q", got)
	}
}

func TestFramesComeBetweenTheProgramAndItsRanges(t *testing.T) {
	s := eventtest.Started()
	s.In("step", func() {
		s.At(eventtest.NewStack("/lib/linear.py:7 forward", "train.py:3 <module>"), func() { s.Launch("gemm", 1000) })
		s.At(eventtest.NewStack("train.py:4 <module>"), s.Sync)
	})
	parsed, _ := profileOf(t, s)
	got := map[string][]int64{}
	for _, sample := range parsed.Sample {
		got[pathOf(sample)] = sample.Value
	}
	diff := cmp.Diff(map[string][]int64{
		"gemm < step < /lib/linear.py:7 forward < train.py:3 <module>": {1, 1000, 0, 0},
		"stream sync < step < train.py:4 <module>":                     {0, 0, 900, 0},
	}, got)
	if diff != "" || len(parsed.Comments) > 0 {
		t.Errorf("%s%q", diff, parsed.Comments)
	}
}

func TestEachLineHasTheReportsFiguresAndItsOwnRanges(t *testing.T) {
	s, random := eventtest.Started(), rand.New(rand.NewPCG(1, 2))
	at := func(line int) *event.Stack { return eventtest.NewStack(fmt.Sprintf("train.py:%d step", line)) }
	launch := func(line int) {
		var stack *event.Stack
		if random.IntN(16) == 0 {
			stack = at(line)
		}
		s.ByChanceAt(stack, func() { s.Launch("gemm", time.Duration(9000+random.IntN(2000))) })
	}
	for range 200 {
		s.At(at(1), func() { s.Away(5*time.Millisecond, event.Sleeping) })
		for range 10 {
			s.In("forward", func() { launch(2); launch(3) })
			s.In("loss", func() { launch(4) })
		}
		s.Launch("never sampled", 1000)
		s.At(at(5), s.Sync)
		s.Flush()
	}
	parsed, tables := profileOf(t, s)

	type figures struct {
		Values    [valueKinds]int64
		Estimated int64
	}
	want, got := map[int64]figures{}, map[int64]figures{}
	for _, row := range stats.Lines(tables.Stacks()) {
		f := figures{[...]int64{int64(row.Work.Count), row.Work.Time, row.Waits.Time, row.IdleTime()}, row.Estimated}
		if row.Known() {
			f.Estimated += row.Idle[model.IdleHost]
		}
		want[int64(row.Line)] = f
	}
	var misplaced int64
	for _, sample := range parsed.Sample {
		line := sample.Location[len(sample.Location)-2].Line[0].Line
		f := got[line]
		for kind, value := range sample.Value {
			f.Values[kind] += value
		}
		if sample.HasLabel("estimated", "true") {
			f.Estimated += sample.Value[gpuTime] + sample.Value[idleTime]
		}
		got[line] = f
		if line > 0 && strings.Contains(pathOf(sample), "loss") != (line == 4) {
			misplaced += sample.Value[gpuTime]
		}
	}
	diff := cmp.Diff(want, got)
	if diff != "" || want[3].Estimated == 0 || misplaced > s.GPUTime/20 || !strings.Contains(parsed.Comments[0], "GPU time is estimated") {
		t.Errorf("%s%d ns of %d are in another line's range, and the comments are %q", diff, misplaced, s.GPUTime, parsed.Comments)
	}
}
