//go:build gpu

package gpu

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// A commented is the path of a program whose lines are found by their comments.
type commented string

func (c commented) line(t *testing.T, comment string) int {
	t.Helper()
	before, _, found := strings.Cut(testkit.ReadFile(t, string(c)), "# "+comment+"\n")
	if !found {
		t.Fatalf("%s lacks the comment %q", c, comment)
	}
	return strings.Count(before, "\n") + 1
}

// run returns every span, since a fold would hide its members' lines.
func (c commented) run(t *testing.T, flags ...string) testkit.Result {
	t.Helper()
	r := trace(t, append(flags, "--max-trace-spans=0", "--max-spans-per-second=0", "--", "python3", string(c))...).Succeeded(t)
	r.Lacks(t, "--operators ha", "RecordFunction")
	return r
}

// wantLines checks that there are kernels, and that each has the commented line and the forward operator, if one is given.
func (c commented) wantLines(t *testing.T, kernels testkit.Spans, comment string, operator any) {
	t.Helper()
	if len(kernels) == 0 {
		t.Errorf("%s has no kernels", comment)
	}
	for _, k := range kernels {
		if k.Attrs["code.file.path"] != string(c) || k.Int("code.line.number") != c.line(t, comment) || k.Attrs["gpuspan.forward.operator"] != operator {
			t.Errorf("%s is at line %d, but its %s has %v", comment, c.line(t, comment), k.Name, k.Attrs)
			return
		}
	}
}

func kernelsIn(ranges testkit.Spans) (kernels testkit.Spans) {
	for _, r := range ranges {
		kernels = append(kernels, r.Below().OfKind("kernel")...)
	}
	return kernels
}

func hasSite(s *testkit.Span) bool { return s.Attrs["code.file.path"] != nil }

func TestOperators(t *testing.T) {
	needGPU(t)
	const geluBackward = "gelu_backward (elementwise)"
	training := commented(filepath.Join(work, "programs/operators_training.py"))

	t.Run("with all stacks", func(t *testing.T) {
		t.Parallel()
		r := training.run(t, "--operators", "--stacks=all", recordAs("operator-lines"))
		kernels := r.Spans.OfKind("kernel")
		lacking := map[string]int{}
		placed := kernels.Where(func(k *testkit.Span) bool {
			if k.Attrs["code.file.path"] == string(training) && k.Int("code.line.number") > 0 {
				return true
			}
			lacking[k.Name]++
			return false
		})
		t.Logf("%d of %d kernels have a line of the program; those that lack one are %v", len(placed), len(kernels), lacking)
		if len(kernels) < 1000 || 100*len(placed) < 98*len(kernels) {
			t.Error("too few kernels have a line")
		}
		for node, forward := range map[string][2]string{
			"GeluBackward0":            {"the activation", "aten::gelu"},
			"NativeLayerNormBackward0": {"the norm", "aten::native_layer_norm"},
			"SigmoidBackward0":         {"the checkpointed gate", "aten::sigmoid"},
			"TanhBackward0":            {"the reentrant gate", "aten::tanh"},
			"DoubleBackward":           {"the custom function", "Double"},
		} {
			training.wantLines(t, kernelsIn(r.Spans.Named(node)), forward[0], forward[1])
		}
		training.wantLines(t, kernelsIn(r.Spans.Named("aten::sigmoid")), "the checkpointed gate", nil)
		training.wantLines(t, kernelsIn(r.Spans.Named("torch::autograd::AccumulateGrad")), "the backward pass", nil)

		plain := testkit.Run(t, testkit.Command(t, "python3", string(training))).Succeeded(t)
		if r.Stdout != plain.Stdout {
			t.Errorf("the weights' digest is %q, and untraced %q", r.Stdout, plain.Stdout)
		}
	})

	t.Run("with default stacks", func(t *testing.T) {
		t.Parallel()
		kernels := training.run(t, "--operators").Spans.Named(geluBackward)
		t.Logf("%d of %d backward kernels of the activation have a line", len(kernels.Where(hasSite)), len(kernels))
		training.wantLines(t, kernels.Where(hasSite), "the activation", "aten::gelu")
	})

	t.Run("without the flag", func(t *testing.T) {
		t.Parallel()
		r := training.run(t, recordAs("backward-line"))
		kernels := r.Spans.Named(geluBackward)
		placed := kernels.Where(hasSite)
		t.Logf("%d of %d backward kernels of the activation have a line", len(placed), len(kernels))
		training.wantLines(t, placed, "the backward pass", nil)
		if 2*len(placed) < len(kernels) || len(r.Spans.Named("aten::gelu")) > 0 {
			t.Error("too few kernels have a line, or operators have ranges")
		}
	})

	t.Run("beside the program's own tools", func(t *testing.T) {
		t.Parallel()
		beside := commented(filepath.Join(work, "programs/operators_beside.py"))
		r := beside.run(t, "--operators", "--stacks=all")
		r.Prints(t, "the profiler saw 2\n", "the child ended with 0\n")
		for name, want := range map[string]int{"aten::cosh": 1, "aten::atan": 1, "aten::neg": 6, "aten::tanh": 1} {
			ranges := r.Spans.Named(name)
			if len(ranges) != want || len(kernelsIn(ranges)) != want {
				t.Errorf("%s has %d ranges with %d kernels, not %d", name, len(ranges), len(kernelsIn(ranges)), want)
			}
		}
		beside.wantLines(t, kernelsIn(r.Spans.Named("TanhBackward0")), "under emit_nvtx", "aten::tanh")
		compiled := r.Spans.One(t, "compiled").Below().Named("CompiledFunctionBackward")
		beside.wantLines(t, kernelsIn(compiled), "the compiled function", "CompiledFunction")
		beside.wantLines(t, r.Spans.One(t, "replayed").Below().Named(geluBackward), "the captured call", nil)
	})
}
