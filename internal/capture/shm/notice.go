package shm

import (
	"fmt"
	"syscall"

	"github.com/gpuspan/gpuspan/cupti/event"
)

const (
	rangesOnly  = "GPU work is not traced, only ranges: "
	chooseOther = "choose another with --cupti PATH"
)

// refusals explains cuptiSubscribe's results, by CUptiResult.
var refusals = map[uint64]string{
	2:  "it does not know this GPU; install a newer CUPTI, or " + chooseOther,
	14: "it does not work with this driver or GPU; " + chooseOther,
	15: "it could not start, most often because it is newer than the driver; update the driver, or " + chooseOther,
	35: "profiling is restricted to administrators; load the driver with NVreg_RestrictProfilingToAdminUsers=0",
	39: "another profiler or debugger is using it; run without that tool",
}

// notice returns the message for one of the core's notices. The meaning of code and detail depends on which.
func notice(h event.Header, which uint32, code uint64, detail string) *event.Notice {
	var text string
	switch which {
	case NoticeCUPTIAttached:
		return &event.Notice{Header: h, Text: fmt.Sprintf("CUPTI %d from %s", code, detail)}
	case NoticeCUPTINotFound:
		text = rangesOnly + "no libcupti.so.12 or .13 that suits the driver was found; " +
			"install one (pip install nvidia-cuda-cupti, or the CUDA toolkit) or name it with --cupti PATH"
	case NoticeCUPTIUnloadable:
		text = fmt.Sprintf("%sCUPTI did not load (%s); %s", rangesOnly, detail, chooseOther)
	case NoticeCUPTIIncomplete:
		text = fmt.Sprintf("%s%s is not CUPTI 12 or later; %s", rangesOnly, detail, chooseOther)
	case NoticeCUPTIRefused:
		why, known := refusals[code]
		if !known {
			why = chooseOther
		}
		text = fmt.Sprintf("%s%s refused with error %d: %s", rangesOnly, detail, code, why)
	case NoticeCUPTIFailed:
		text = fmt.Sprintf("GPU work may be missing: %s failed with error %d; if this CUPTI is at fault, %s", detail, code, chooseOther)
	case NoticeCUPTIUncounted:
		text = fmt.Sprintf("the number of records that CUPTI dropped is unknown: it answered with error %d", code)
	case NoticeHeldBack:
		text = "a long kernel makes CUPTI hold back all later work; to bound its memory, further launches are only counted until that kernel ends"
	case NoticeCUPTILeaks:
		text = "CUPTI has leaked 64 MiB since it was flushed while a kernel ran, so further launches are only counted; CUPTI 13.2 and later do not leak"
		if code == LeakSinceNodes {
			text = "CUPTI has leaked 64 MiB since it timed the nodes of a graph that was built to be traced whole, so further launches are only counted; do not trace graphs whole in a program that runs its own profiler"
		}
	case NoticeCUPTIOlderThanRuntime:
		text = fmt.Sprintf("%s is older than the program's CUDA %d, so batched copies are not under their ranges; install CUPTI %[2]d, or %[3]s", detail, code, chooseOther)
	case NoticeNoDriver:
		text = rangesOnly + "there is no NVIDIA driver (libcuda.so.1)"
		if code != 0 {
			text = rangesOnly + "libcuda.so.1 is not a working driver; if it is the toolkit's stub, take the folder stubs out of LD_LIBRARY_PATH"
		}
	case NoticeNoWholeGraphs:
		text = "graphs are traced node by node while any may exist that was instantiated before tracing began, since tracing that one whole would crash the program"
		if code == GraphHazardOldCUPTI {
			text = "graphs are traced node by node, since a CUPTI before 13.0 update 1 can crash or stall if it traces them whole; " + chooseOther
		}
	case NoticeGraphBeforeAttaching:
		text = "some CUDA graphs were built before tracing began, so their nodes lack the ranges and lines that captured them"
	case NoticeCUPTICannotFlush:
		text = "CUPTI 13.0 before its first update can crash when it is flushed, so the latest GPU work is reported only when more follows, or at exit; pip install -U nvidia-cuda-cupti, or " + chooseOther
	case NoticeGuestWantsOwnLayouts:
		text = "the program's profiler asked CUPTI for records with fields of its own choice, which cannot be shared, and was refused; --cupti off leaves CUPTI to it"
	case NoticeTooManyDomains:
		text = fmt.Sprintf("the program has more than %d NVTX domains; the rest are traced as the default domain", code)
	case NoticeNoKernelParams:
		text = "kernels' parameter sizes are left out: they need a driver for CUDA 12.4 or later"
	case NoticeGuestLacksXLANames:
		text = "XLA names its operations to one tool only, so jax.profiler sees kernels without them; --exclude-domain TSL leaves them to it"
	case NoticePytorchAttached:
		return &event.Notice{Header: h, Text: fmt.Sprintf("--operators: PyTorch %d.%d", code>>8, code&0xff)}
	case NoticePytorchUnknown:
		which := fmt.Sprintf("this build of PyTorch %d.%d", code>>8, code&0xff)
		if code == 0 {
			which = "a PyTorch before 2.7"
		}
		text = "--operators has no effect on " + which + ", since gpuspan knows the releases 2.7 to 2.14; " +
			"put the work inside torch.autograd.profiler.emit_nvtx() instead"
	case NoticeTensorsAttached:
		return &event.Notice{Header: h, Text: "--tensors: found PyTorch's allocator"}
	case NoticeTensorsUnknown:
		text = "--tensors has no effect on this build of PyTorch, whose allocator does not report as those of the releases 2.7 to 2.14 do"
	case NoticeUnknownPython:
		if code != 0 {
			detail += fmt.Sprintf(" %d.%d", code>>24, code>>16&0xff)
		}
		text = fmt.Sprintf("no lines are named, since the program runs %s; stacks are read from ordinary builds of CPython 3.10 to 3.14, and --stacks off silences this", detail)
	case NoticeCannotSamplePython:
		text = fmt.Sprintf("idle time is put down to the line of the last CUDA call, and not to the line that was running, since the system refuses process_vm_readv (%v); "+
			"allow that call in the seccomp profile, or use a newer sandbox", syscall.Errno(code))
	default:
		text = fmt.Sprintf("unknown notice %d from the capture core", which)
	}
	return &event.Notice{Header: h, Text: text, Warning: true}
}
