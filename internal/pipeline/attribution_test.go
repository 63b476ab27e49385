package pipeline

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// An eachKernel is a Subscriber that is called for each kernel, with the name of the autograd node or XLA module around it.
type eachKernel func(in string, l *model.Launch, w *model.Work)

func (f eachKernel) Add(t *model.Trace) { f.visit(t.Root, "") }

func (f eachKernel) visit(r *model.Range, in string) {
	if node, ok := naming.EvaluatedNode(r.Name); ok {
		in = node
	} else if naming.IsExecution(r.Label) {
		in = r.Name
	}
	for _, l := range r.Launches {
		for i := range l.Work {
			if l.Work[i].Kernel != nil {
				f(in, l, &l.Work[i])
			}
		}
	}
	for _, child := range r.Ranges {
		f.visit(child, in)
	}
}

func TestBackwardKernelsUnderEmitNVTXHaveTheirForwardOperators(t *testing.T) {
	forward := map[string]string{
		"AddmmBackward0": "aten::addmm", "GeluBackward0": "aten::gelu", "NativeLayerNormBackward0": "aten::native_layer_norm",
		"PowBackward0": "aten::pow", "MeanBackward0": "aten::mean", "SumBackward0": "aten::sum",
	}
	linked := 0
	play(t, []string{"../../test/testdata/operators.gpuspan"}, eachKernel(func(node string, l *model.Launch, _ *model.Work) {
		if l.Forward != forward[node] {
			t.Fatalf("a kernel of %q has the operator %q", node, l.Forward)
		}
		if l.Forward != "" {
			linked++
		}
	}))
	if linked < 1000 {
		t.Errorf("%d kernels have an operator", linked)
	}
}

func TestJAXsKernelsHaveTheLinesThatXLAGives(t *testing.T) {
	for recording, file := range map[string]string{"jax": "jax_steps.py", "timed/flax": "flax_classifier.py"} {
		lines, all, known := map[string]int{}, 0, 0
		play(t, []string{"../../test/testdata/" + recording + ".gpuspan"}, eachKernel(func(module string, l *model.Launch, w *model.Work) {
			if module != "XlaModule:jit_train_step" {
				return
			}
			all++
			if site := l.StackOf(w).Site(); site != nil {
				known++
				lines[fmt.Sprint(path.Base(site.File), ":", site.Line, " ", site.Function)]++
			}
		}))
		t.Logf("%s: %d of %d kernels have a line: %v", recording, known, all, lines)
		if known == 0 || known < all*8/10 {
			t.Errorf("%s: too few kernels have a line", recording)
		}
		for line := range lines {
			if !strings.HasPrefix(line, file+":") || strings.Contains(line, "module") || strings.Contains(line, "&") {
				t.Errorf("%s: %s is not in the compiled function", recording, line)
			}
		}
	}
}
