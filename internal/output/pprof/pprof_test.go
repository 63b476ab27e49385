package pprof

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func TestNamesAreBoundedByBytes(t *testing.T) {
	var p Profile
	long := strings.Repeat("x", 16_000)
	var last *stack
	for i := range 3000 {
		last = p.push(&p.root, fmt.Sprint(long, i))
	}
	size := 0
	for _, s := range p.stacks {
		size += len(s.name)
	}
	if size > maxNameBytes+17_000 || last.name != otherStacks {
		t.Errorf("they take %d bytes, and the last is %.20q", size, last.name)
	}
}

func TestGPUTimeIsSummedByRangeStack(t *testing.T) {
	var sums Profile
	p := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{&sums}})
	s := eventtest.Started()
	for i := range 3 {
		s.In(fmt.Sprint("step ", i), func() {
			s.In("no work", func() {})
			s.In("forward", func() { s.Launch("gemm", 100) })
			s.Launch("add", 10)
		})
	}
	s.Flush()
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
	var got []string
	for _, sample := range parsed.Sample {
		line := fmt.Sprint(sample.Value)
		for _, l := range sample.Location[:len(sample.Location)-1] { // the last is the program
			line += " < " + l.Line[0].Function.Name
		}
		got = append(got, line)
	}
	if !slices.Equal(got, []string{"[3 30] < add < step N", "[3 300] < gemm < forward < step N"}) {
		t.Errorf("got %q", got)
	}
}
