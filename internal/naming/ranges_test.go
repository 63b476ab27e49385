package naming

import (
	"slices"
	"strings"
	"testing"
)

func TestLabelsLeaveOutIDsAndShapes(t *testing.T) {
	for _, c := range []struct {
		domain, message string
		label           Label
		details         string
	}{
		{"", "", Label{"(unnamed)", Program}, ""},
		{"", "load, then run 3", Label{"load, then run 3", Program}, ""},
		{"", ", seq = 1", Label{", seq = 1", Program}, ""},
		{"", "x:#", Label{"x:#", Program}, ""},
		{"", "aten::mm, seq = 4, op_id = 5, sizes = [[2, 3], []], input_op_ids = [(0,-1)]", Label{"aten::mm", Library},
			"pytorch.seq=4 pytorch.op_id=5 pytorch.sizes=[[2, 3], []] pytorch.input_op_ids=[(0,-1)]"},
		{"", "my step, op_id = 9", Label{"my step", Program}, "pytorch.op_id=9"},
		{"TSL", "Thunk:#name=jit(f)/slice[start=(0, 1), end=2],hlo_op=fusion.1#", Label{"Thunk:fusion.1", Library}, "xla.name=jit(f)/slice[start=(0, 1), end=2] xla.hlo_op=fusion.1"},
		{"TSL", "XlaModule:#hlo_module=jit_f,program_id=3#", Label{"XlaModule:jit_f", Library}, "xla.hlo_module=jit_f xla.program_id=3"},
		{"TSL", "XlaPass:#name=dce,module=jit_f#", Label{"XlaPass:dce", Compiler}, "xla.name=dce xla.module=jit_f"},
		{"", "{'Module': 'model.norm', 'TrainableParams': {'weight': [8], 'bias': [8]}, 'Inputs': [[1, 8]]}", Label{"model.norm", Program},
			"layer.parameters={'weight': [8], 'bias': [8]} layer.inputs=[[1, 8]]"},
		{"", "execute_context_1(50)_generation_3(3)", Label{"execute", Program},
			"vllm.context_requests=1 vllm.context_tokens=50 vllm.generation_requests=3 vllm.generation_tokens=3"},
		{"", "dit.blocks.0 in=[[1, 4]]", Label{"dit.blocks.0", Program}, "layer.inputs=[[1, 4]]"},
		{"", "denoising_step_7_t931.5", Label{"denoising_step", Program}, "sglang.step=7 sglang.timestep=931.5"},
	} {
		var details []string
		for d := range Details(c.message) {
			details = append(details, d.Framework+"."+d.Key+"="+d.Value)
		}
		label := new(Labels).Of(c.domain, c.message)
		if label != c.label || strings.Join(details, " ") != c.details {
			t.Errorf("%q is %v with %q", c.message, label, details)
		}
		for n := range len(c.message) { // a message may have been cut anywhere
			if new(Labels).Of(c.domain, c.message[:n]).Name == "" || len(slices.Collect(Details(c.message[:n]))) > len(details) {
				t.Errorf("%q has no name, or more details", c.message[:n])
			}
		}
	}
}
