package naming

import "testing"

func TestKernelsGetAShortAndAFullName(t *testing.T) {
	for mangled, want := range map[string][2]string{
		"_Z5saxpyifPfS_":                {"saxpy", "saxpy(int, float, float*, float*)"},
		"_ZN4blas5saxpyIfEEvT_PS1_":     {"saxpy", "void blas::saxpy<float>(float, float*)"},
		"_ZN12_GLOBAL__N_14fillEv":      {"fill", "(anonymous namespace)::fill()"},
		"triton_poi_fused_add_0":        {"triton_poi_fused_add_0", "triton_poi_fused_add_0"},
		"_Z9cut_sho":                    {"_Z9cut_sho", "_Z9cut_sho"},
		"_Z6kernelIN2ns6KernelIiEEEvT_": {"kernel", "void kernel<ns::Kernel<int> >(ns::Kernel<int>)"},
		"":                              {"(unnamed)", "(unnamed)"},
	} {
		short, full := Kernel(mangled)
		if [2]string{short, full} != want {
			t.Errorf("%s is %q and %q, want %q", mangled, short, full, want)
		}
	}
}

// The names are from PyTorch 2.11 and cuBLAS.
func TestGenericKernelsAreNamedForTheirOperation(t *testing.T) {
	for mangled, want := range map[string]string{
		"_ZN7cutlass7Kernel2I41cutlass_80_simt_sgemm_64x64_8x5_nn_align1EEvNT_6ParamsE":                                                                                                                                   "cutlass_80_simt_sgemm_64x64_8x5_nn_align1",
		"_ZN2at6native13reduce_kernelILi512ELi1ENS0_8ReduceOpIfNS0_7MeanOpsIffffEEjfLi4ELi4EEEEEvT1_":                                                                                                                     "mean (reduce)",
		"_ZN2at6native29vectorized_elementwise_kernelILi2ENS0_11FillFunctorIlEESt5arrayIPcLm1EEEEviT0_T1_":                                                                                                                "fill (elementwise)",
		"_ZN2at6native29vectorized_elementwise_kernelILi2ENS0_15CUDAFunctor_addIlEESt5arrayIPcLm3EEEEviT0_T1_":                                                                                                            "add (elementwise)",
		"_ZN2at6native29vectorized_elementwise_kernelILi2ENS0_13BinaryFunctorIlllNS0_15binary_internal10MulFunctorIlEEEESt5arrayIPcLm3EEEEviT0_T1_":                                                                       "mul (elementwise)",
		"_ZN8internal5gemvx6kernelIii6__halfS2_S2_fLb1ELb1ELb1ELb0ELi7ELb0E18cublasGemvParamsExIi30cublasGemvTensorStridedBatchedIKS2_ES6_S4_IS2_EfEEENSt9enable_ifIXT5_EvE4typeET11_":                                    "gemvx::kernel",
		"_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_26GeluBackwardCUDAKernelImplERNS_18TensorIteratorBaseENS0_8GeluTypeEENKUlvE0_clEvENKUlvE0_clEvEUlffE_St5arrayIPcLm3EEEEviT0_T1_":                         "gelu_backward (elementwise)",
		"_ZN2at6native57_GLOBAL__N__e658eeb9_24_ForeachBinaryOpScalar_cu_86b9896c25multi_tensor_apply_kernelINS1_18TensorListMetadataILi1EEENS1_21BinaryOpScalarFunctorIfLi1ELi1ELi0EEEJSt10multipliesIfEfEEEvT_T0_DpT1_": "multiplies (foreach)",
		"_ZN2at6native54_GLOBAL__N__f8a10d72_21_ForeachPointwiseOp_cu_ef478fac25multi_tensor_apply_kernelINS1_18TensorListMetadataILi3EEENS1_24PointwiseOpScalarFunctorIfLi3ELi3ELi0EEEJSt10multipliesIfEfEEEvT_T0_DpT1_": "pointwise_multiplies (foreach)",
	} {
		short, _ := Kernel(mangled)
		if short != want {
			t.Errorf("%s is %q, want %q", mangled, short, want)
		}
	}
}

func TestKernelNamesLoseTheirABITags(t *testing.T) {
	short, full := Kernel("_ZN8__main__5scaleB2v1B8cw51cXTLEi")
	if short != "scale" || full != "__main__::scale(int)" {
		t.Errorf("got %q and %q", short, full)
	}
}
