package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/pipeline"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A statement is one line of a made-up program's loop.
type statement struct {
	at    string // as for [eventtest.NewStack]
	does  string // "sleep", "wait", or the name of a kernel
	calls int
	each  time.Duration
}

// A program is a made-up loop. With a seed, its stacks are taken as by default, and its times vary: by 1% on the GPU, and by 10% on the host.
type program struct {
	folder     string
	shift      int
	steps      int
	seed       uint64
	statements []statement
}

func training() program {
	return program{folder: "/ci/base/", steps: 40, statements: []statement{
		{"data.py:5 load", "sleep", 1, 6 * time.Millisecond},
		{"encoder/model.py:10 forward", "gemm", 8, 300 * time.Microsecond},
		{"encoder/model.py:11 forward", "gemm", 8, 300 * time.Microsecond},
		{"encoder/model.py:12 forward", "gemm", 8, 300 * time.Microsecond},
		{"decoder/model.py:10 forward", "gemm", 4, 300 * time.Microsecond},
		{"train.py:20 step", "softmax", 2, time.Millisecond},
		{"train.py:21 step", "adam", 1, 3 * time.Millisecond},
		{"train.py:22 step", "wait", 1, 0},
	}}
}

func (p program) run(t *testing.T) *Side {
	s, random := eventtest.Started(), rand.New(rand.NewPCG(p.seed, 1))
	for range p.steps {
		seen := map[string]bool{}
		for _, st := range p.statements {
			stack := eventtest.NewStack(p.folder + st.at)
			stack.Frames[0].Line += uint32(p.shift)
			if p.folder == "" {
				stack = nil
			}
			for range st.calls {
				each := st.each
				if p.seed != 0 {
					spread := map[bool]float64{true: 0.1, false: 0.01}[st.does == "sleep"]
					each += time.Duration((2*random.Float64() - 1) * spread * float64(each))
				}
				launch := func() { s.Launch(st.does, each) }
				switch {
				case st.does == "sleep":
					s.At(stack, func() { s.Away(each, event.Sleeping) })
				case st.does == "wait":
					s.At(stack, s.Sync)
				case p.seed == 0 || !seen[st.does]:
					s.At(stack, launch)
				case random.IntN(16) == 0:
					s.ByChanceAt(stack, launch)
				default:
					launch()
				}
				seen[st.does] = true
			}
		}
		s.Flush()
	}
	s.End(job.Exit{Known: true})
	side := NewSide()
	driver := pipeline.New(pipeline.Config{Warn: func(warning string) { t.Error(warning) }, Subscribers: []pipeline.Subscriber{side}})
	for _, e := range s.Events {
		driver.Handle(e)
	}
	driver.Close()
	side.Runs = []*stats.Run{&driver.Run}
	return side
}

// changedLines describes the changes of lines, other than those of the last wait, which follows from the others.
func changedLines(t *testing.T, a, b program) (got []string) {
	t.Helper()
	d := Compare(a.run(t), b.run(t), 10)
	if d.Lines == nil {
		t.Fatal("no lines were compared")
	}
	for _, c := range d.Lines {
		if c.Kind != Wait || c.ShortA != "train.py:22" {
			got = append(got, fmt.Sprintf("%s %s > %s %+.0f ms", c.Kind, c.ShortA, c.ShortB, float64(c.B-c.A)/1e6))
		}
	}
	return got
}

func TestLinesAreFoundAgainAfterAnEdit(t *testing.T) {
	replace := func(old, with string) func(*program) {
		return func(p *program) {
			for i := range p.statements {
				p.statements[i].at = strings.Replace(p.statements[i].at, old, with, 1)
			}
		}
	}
	for name, c := range map[string]struct {
		edit func(*program)
		want []string
	}{
		"only a shift":       {edit: func(*program) {}},
		"an uneven shift":    {edit: replace(":12 ", ":17 ")},
		"another order":      {edit: replace(":20 ", ":29 ")},
		"a renamed function": {edit: replace(" forward", " run")},
		"a renamed file":     {edit: replace("model.py", "net.py")},
		"a moved line":       {edit: replace("train.py:21 step", "optimizer.py:3 update")},
		"one of three like lines": {
			func(p *program) { p.statements[2].each *= 2 },
			[]string{"gpu encoder/model.py:11 > encoder/model.py:12 +2 ms"},
		},
		"one of two like files": {
			func(p *program) { p.statements[4].calls *= 2 },
			[]string{"gpu decoder/model.py:10 > decoder/model.py:11 +1 ms"},
		},
		"another kernel": {
			func(p *program) { p.statements[5].does, p.statements[5].each = "slow", 3*time.Millisecond },
			[]string{"gpu train.py:20 > train.py:21 +4 ms"},
		},
		"a slower loader": {
			func(p *program) { p.statements[0].each += 10 * time.Millisecond },
			[]string{"idle data.py:5 > data.py:6 +10 ms"},
		},
		"a new line": {
			func(p *program) {
				replace(":22 ", ":23 ")(p)
				replace(":21 ", ":22 ")(p)
				p.statements = slices.Insert(p.statements, 6, statement{"train.py:21 step", "clip", 1, 3 * time.Millisecond})
			},
			[]string{"gpu  > train.py:22 +3 ms"},
		},
		"a deleted line": {
			func(p *program) { p.statements = slices.Delete(p.statements, 5, 6) },
			[]string{"gpu train.py:20 >  -2 ms"},
		},
	} {
		b := training()
		b.folder, b.shift = "/home/someone/head/", 1
		c.edit(&b)
		got := changedLines(t, training(), b)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestNoiseInEstimatesChangesNoLine(t *testing.T) {
	for seed := range uint64(36) {
		a, b := training(), training()
		a.seed, b.seed, b.shift = 2*seed+1, 2*seed+2, 1
		a.steps, b.steps = []int{6, 10, 30, 100}[seed%4], []int{8, 40, 100}[seed%3]
		if seed%5 == 0 {
			a.seed = 0
		}
		got := changedLines(t, a, b)
		if len(got) > 0 {
			t.Errorf("seed %d gave %q", seed, got)
		}
	}
}

func TestAnEstimatedLineThatChangesIsNamed(t *testing.T) {
	a, b := training(), training()
	a.seed, b.seed, a.steps, b.steps = 1, 2, 400, 400
	b.statements[2].each *= 2
	lines := slices.DeleteFunc(Compare(a.run(t), b.run(t), 10).Lines, func(c LineChange) bool { return c.Kind != GPU })
	if len(lines) != 1 || lines[0].SiteB != "/ci/base/encoder/model.py:11" || !lines[0].Estimated || !lines[0].PerStep {
		t.Errorf("got %+v", lines)
	}
}

func TestLinesNeedStacksInBothRuns(t *testing.T) {
	without := training()
	without.folder = ""
	if Compare(training().run(t), without.run(t), 10).Lines != nil || Compare(without.run(t), training().run(t), 10).Lines != nil {
		t.Error("lines were compared")
	}
}

func TestWithoutStepsLinesAreScaledToTheAmountOfWork(t *testing.T) {
	script := func(work int, last time.Duration) program {
		p := program{folder: "/job/", steps: 1, statements: []statement{{"run.py:1 main", "load", 1, 9 * time.Millisecond}}}
		random := rand.New(rand.NewPCG(1, 1))
		for range work {
			requests := []statement{{"run.py:2 main", "a", 1, time.Millisecond}, {"run.py:3 main", "b", 1, time.Millisecond}, {"run.py:4 main", "c", 1, last}}
			random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
			p.statements = append(append(p.statements, requests...), statement{"run.py:5 main", fmt.Sprint("only", string(rune('a'+len(p.statements)/4))), 1, 1000})
		}
		return p
	}
	d := Compare(script(8, time.Millisecond).run(t), script(24, 2*time.Millisecond).run(t), 10)
	if d.Steps != nil || len(d.Lines) != 1 || d.Lines[0].ShortB != "run.py:4" || d.Lines[0].A != 24*ms || d.Lines[0].B != 48*ms || d.Lines[0].PerStep {
		t.Errorf("got %+v and %+v", d.Steps, d.Lines)
	}
}
