package naming

import "testing"

func TestKernelNames(t *testing.T) {
	for mangled, want := range map[string][2]string{
		"_Z5saxpyifPfS_":                {"saxpy", "saxpy(int, float, float*, float*)"},
		"_ZN4blas5saxpyIfEEvT_PS1_":     {"saxpy", "void blas::saxpy<float>(float, float*)"},
		"_ZN12_GLOBAL__N_14fillEv":      {"fill", "(anonymous namespace)::fill()"},
		"triton_poi_fused_add_0":        {"triton_poi_fused_add_0", "triton_poi_fused_add_0"},
		"_Z9cut_sho":                    {"_Z9cut_sho", "_Z9cut_sho"},
		"_Z6kernelIN2ns6KernelIiEEEvT_": {"kernel", "void kernel<ns::Kernel<int> >(ns::Kernel<int>)"},
		"":                              {"(unnamed)", "(unnamed)"},
	} {
		if short, full := Kernel(mangled); [2]string{short, full} != want {
			t.Errorf("%s is %q and %q, want %q", mangled, short, full, want)
		}
	}
}
