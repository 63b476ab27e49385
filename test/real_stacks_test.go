package test

import (
	"fmt"
	"path"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// The recordings are of real programs on an H100, with their stacks: see docs/contributing.md.

func stacksRecording(name string) string { return "testdata/stacks/" + name + ".gpuspan" }

func TestRecordedStacksNameTheGuiltyLine(t *testing.T) {
	for _, c := range []struct {
		name                 string
		steps                uint64
		finding, site, state string
	}{
		{"loop-decoding-loader", 60, "starved", "decoding_loader.py:21", "running"},
		{"loop-scratch-buffers", 150, "alloc-in-loop", "scratch_buffers.cu:16", ""},
		{"metrics", 39, "starved", "metrics.py:17", "collecting garbage"}, // one of its 40 turns is not recognised
		{"thr", 300, "sync-in-loop", "thr.cu:9", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := reportOn(t, stacksRecording(c.name))
			if len(r.Steps) != 1 || len(r.Findings) == 0 {
				t.Fatalf("the steps are %+v, and the findings %+v", r.Steps, r.Findings)
			}
			if r.Steps[0].Count != c.steps {
				t.Errorf("there are %d steps, want %d", r.Steps[0].Count, c.steps)
			}
			f := r.Findings[0]
			if f.Kind != c.finding || path.Base(f.Site) != c.site || f.State != c.state {
				t.Errorf("the first finding is %+v", f)
			}
		})
	}
}

// siteOf returns a span's file without its folder, and its line. It is empty if the span has no file.
func siteOf(s *testkit.Span) string {
	file, known := s.Attrs["code.file.path"].(string)
	if !known {
		return ""
	}
	return fmt.Sprint(path.Base(file), ":", s.Int("code.line.number"))
}

// wantTrainingLine checks that there are kernels, and that each has that line of operators_training.py and that forward operator.
func wantTrainingLine(t *testing.T, kernels testkit.Spans, line int, operator any) {
	t.Helper()
	if len(kernels) == 0 {
		t.Errorf("line %d has no kernels", line)
	}
	for _, k := range kernels {
		if siteOf(k) != fmt.Sprint("operators_training.py:", line) || k.Attrs["gpuspan.forward.operator"] != operator {
			t.Errorf("%s should be at line %d, and has %v", k.Name, line, k.Attrs)
			return
		}
	}
}

func TestRecordedOperatorsGiveEveryKernelALineAndBackwardKernelsTheForwardOne(t *testing.T) {
	spans := replay(t, "--max-trace-spans=0", "--max-spans-per-second=0", stacksRecording("operator-lines")).Spans
	kernels := spans.OfKind("kernel")
	placed := kernels.Where(func(k *testkit.Span) bool {
		matched, _ := path.Match("operators_training.py:[1-9]*", siteOf(k))
		return matched
	})
	if len(kernels) != 1945 || len(placed) != len(kernels) {
		t.Errorf("%d of %d kernels have a line of the program", len(placed), len(kernels))
	}
	for _, c := range []struct {
		node     string
		line     int
		operator any
	}{
		{"DoubleBackward", 61, "Double"},
		{"GeluBackward0", 37, "aten::gelu"},
		{"NativeLayerNormBackward0", 34, "aten::native_layer_norm"},
		{"SigmoidBackward0", 42, "aten::sigmoid"},
		{"TanhBackward0", 47, "aten::tanh"},
		{"torch::autograd::AccumulateGrad", 74, nil},
	} {
		var inNode testkit.Spans
		for _, r := range spans.Named(c.node) {
			inNode = append(inNode, r.Below().OfKind("kernel")...)
		}
		wantTrainingLine(t, inNode, c.line, c.operator)
	}
}

func TestWithoutOperatorsARecordedBackwardKernelHasTheLineThatCalledBackward(t *testing.T) {
	kernels := replay(t, stacksRecording("backward-line")).Spans.Named("gelu_backward (elementwise)")
	if len(kernels) != 36 {
		t.Errorf("there are %d kernels", len(kernels))
	}
	wantTrainingLine(t, kernels, 74, nil)
}
