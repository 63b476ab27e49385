package model

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
)

func TestAStackWithoutTheUsersCodeHasTheSiteThatCalledCUDA(t *testing.T) {
	driver := event.Frame{File: "/usr/lib/libcuda.so.580.178.04", Function: "cuLaunchKernel"}
	inProgram := func(function string) event.Frame { return event.Frame{File: "/bin/solver", Function: function} }
	for want, frames := range map[string][]event.Frame{
		"fill":           {driver, {File: "/lib/libcudart.so.13", Function: "libcudart.so.13"}, {File: "/lib/libtorch_cuda.so", Function: "fill"}},
		"cuda_solve":     {driver, inProgram("libcudart_static_5382"), inProgram("cudaLaunchKernel"), inProgram("__device_stub__Z1kv"), inProgram("cuda_solve"), inProgram("main")},
		"cudaTrain":      {{File: "/lib/trainer.py", Function: "cudaTrain", Line: 3}, {File: "/lib/trainer.py", Function: "fit", Line: 9}},
		"cuLaunchKernel": {driver},
		"main":           {driver, inProgram("helper"), {File: "main.cu", Function: "main", Line: 4, Own: true}},
	} {
		got := SiteOf(&event.Stack{Frames: frames}).Function
		if got != want {
			t.Errorf("the site is in %q, want %q", got, want)
		}
	}
}
