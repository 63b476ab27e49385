package memory

import (
	"path"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// nccl is that library's name, and also that of its NVTX domain.
const nccl = "NCCL"

var usualNames = map[string]string{
	"nccl": nccl, "cublas": "cuBLAS", "cublasLt": "cuBLAS", "cudnn": "cuDNN", "cufft": "cuFFT", "cusparse": "cuSPARSE", "cusolver": "cuSOLVER",
	"c10": "PyTorch", "torch": "PyTorch", "jax": "JAX", "jaxlib": "JAX", "jax_plugins": "JAX", "cupy": "CuPy",
}

// libraryOf returns the innermost library, other than CUDA's driver and runtime, through which the user's code
// allocated. It returns "" if there is none. A Python stack shows only the libraries that are written in Python.
func libraryOf(stack *event.Stack) string {
	for _, f := range stack.Frames {
		if f.Own {
			break
		}
		name := libraryName(f.File)
		if usualNames[name] != "" {
			return usualNames[name]
		}
		if name != "" && name != "cuda" && name != "cudart" && name != "cupti" && name != "c" {
			return name
		}
	}
	return ""
}

// libraryName returns "cudnn" for libcudnn_ops.so.9, and "torch" for site-packages/torch/nn/init.py.
func libraryName(file string) string {
	stem, _, isShared := strings.Cut(path.Base(file), ".so")
	if isShared && strings.HasPrefix(stem, "lib") {
		stem, _, _ = strings.Cut(strings.TrimPrefix(stem, "lib"), "_")
		return stem
	}
	_, inside, _ := strings.Cut(file, "-packages/")
	name, _, _ := strings.Cut(inside, "/")
	return strings.TrimSuffix(name, ".py")
}
