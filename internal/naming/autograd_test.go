package naming

import "testing"

func TestOperatorsMakeTheNodesThatAreNamedAfterThem(t *testing.T) {
	for _, c := range []struct {
		operator, node string
		makes          bool
	}{
		{"aten::native_layer_norm", "NativeLayerNormBackward0", true},
		{"aten::_to_copy", "ToCopyBackward0", true},
		{"aten::nll_loss2d_forward", "NllLoss2DBackward0", true},
		{"aten::threshold_backward", "ThresholdBackwardBackward0", true},
		{"aten::copy_", "torch::autograd::CopyBackwards", true},
		{"aten::add_", SliceNode, true},
		{"aten::add", SliceNode, false},
		{"My_forward", "My_forwardBackward", true},
		{"torchvision::roi_align", "torch::autograd::CppNode<vision::ops::ROIAlignFunction>", true},
		{"aten::add", "torch::autograd::CppNode<F>", false},
		{"aten::add", "AddmmBackward0", false},
		{"aten::add", "Backward", false},
	} {
		if Makes(c.operator, c.node) != c.makes {
			t.Errorf("%+v is wrong", c)
		}
	}
}

func FuzzSequenceOf(f *testing.F) {
	f.Add("aten::mm, seq = 4, seq_thread = 2, sizes = []")
	f.Add("aten::mm, seq = -4")
	f.Fuzz(func(t *testing.T, message string) {
		name := new(Labels).Of(PyTorchDomain, message).Name
		if s, ok := SequenceOf(name, message); !ok && s != (Sequence{}) {
			t.Errorf("it gives %v", s)
		}
		Makes(name, message)
	})
}
