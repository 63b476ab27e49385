package pm

import (
	"errors"
	"fmt"
)

// ErrMIG says that a GPU's counters cannot be sampled because of MIG.
var ErrMIG = errors.New("the GPU is divided by MIG; use a whole GPU")

// These are results of CUPTI's functions. testdata/abi.cc checks them.
const (
	invalidOperation     = 7
	hardwareBusy         = 26
	notSupported         = 27
	virtualGPU           = 33
	noPrivilege          = 35
	noPrivilegeOnVirtual = 40
	confidential         = 41
	underMIG             = 43
)

const otherTool = "stop Nsight, or pause DCGM with dcgmi profile --pause"

// explain says what a call's failure means, and after the last semicolon what to do about it.
func explain(call string, result int) error {
	switch call {
	case "dlopen":
		return errors.New("there is no NVIDIA driver; run gpuspan doctor")
	case "cuInit":
		return fmt.Errorf("CUDA does not start (error %d); run gpuspan doctor", result)
	}
	switch result {
	case noPrivilege:
		return errors.New("the driver keeps them for administrators; run as root, give the container CAP_SYS_ADMIN, " +
			"or load the module nvidia with NVreg_RestrictProfilingToAdminUsers=0")
	case invalidOperation, hardwareBusy:
		return fmt.Errorf("another tool may hold them (%s gave error %d); %s", call, result, otherTool)
	case notSupported:
		return fmt.Errorf("this GPU, or this CUPTI, cannot sample them (%s); use a Turing or later GPU, and a CUPTI as new as it", call)
	case virtualGPU, noPrivilegeOnVirtual:
		return errors.New("this virtual GPU does not give them; ask the host's administrator to enable profiling")
	case confidential:
		return errors.New("confidential computing hides them; use a GPU without it")
	case underMIG:
		return ErrMIG
	}
	return fmt.Errorf("%s gave error %d, as it may beside another profiler, in a sandbox such as gVisor, or without libnvperf_host.so; %s, or name a complete CUPTI with --cupti",
		call, result, otherTool)
}
