package naming

import (
	"slices"
	"strings"
)

// OutOfMemory is the driver's error for an allocation that found no GPU memory.
const OutOfMemory = "CUDA_ERROR_OUT_OF_MEMORY"

// faults are the driver's errors after which a context runs nothing more, as in the capture library's cupti_abi.h.
var faults = []string{
	"ECC_UNCORRECTABLE", "NVLINK_UNCORRECTABLE", "ILLEGAL_ADDRESS", "LAUNCH_TIMEOUT", "ASSERT", "HARDWARE_STACK_ERROR", "ILLEGAL_INSTRUCTION",
	"MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE", "INVALID_PC", "LAUNCH_FAILED", "MPS_CLIENT_TERMINATED", "EXTERNAL_DEVICE", "CONTAINED", "TENSOR_MEMORY_LEAK",
}

// IsFault reports whether the name of a driver's error is that of a GPU fault.
func IsFault(err string) bool { return slices.Contains(faults, strings.TrimPrefix(err, "CUDA_ERROR_")) }
