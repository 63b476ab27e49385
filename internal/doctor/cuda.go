package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/display"
)

const (
	oldestDriver = 12000
	giveGPUs     = "in a container, give it the GPUs (docker run --gpus all, or a limit of nvidia.com/gpu)"
	askDriver    = "see what nvidia-smi and dmesg say of the GPU; this happens without gpuspan too"
	noDevice     = 100
)

// fixes gives the advice for each CUresult.
var fixes = map[int]string{
	2:        "the GPU's memory is full; stop what nvidia-smi shows, or choose another GPU with CUDA_VISIBLE_DEVICES",
	34:       "that libcuda is the toolkit's stub; take its stubs folder out of LD_LIBRARY_PATH",
	46:       "the GPU is in exclusive or prohibited mode; choose another with CUDA_VISIBLE_DEVICES",
	noDevice: "check nvidia-smi; " + giveGPUs,
	101:      "name GPUs that exist, each once, in CUDA_VISIBLE_DEVICES",
	221:      "install the driver's libnvidia-ptxjitcompiler, which the doctor's kernel needs",
	802:      "start nvidia-fabricmanager, of the driver's version",
	803:      "libcuda and the kernel module are of different versions; reboot after a driver update, or take other copies of libcuda out of LD_LIBRARY_PATH",
	804:      "this GPU cannot use CUDA's compatibility package; take its compat folder out of LD_LIBRARY_PATH, or update the driver",
	805:      "start the MPS daemon, or unset CUDA_MPS_PIPE_DIRECTORY",
}

func (p *probe) problem() string {
	if p.Result == 0 {
		return p.Why
	}
	return fmt.Sprintf("%s failed with error %d (%s)", p.Failed, p.Result, cmp.Or(p.Why, "no name"))
}

func (p *probe) fix() string {
	visible, limited := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	switch {
	case p.Result == 0:
		return "install NVIDIA's driver; " + giveGPUs + ". Ranges are traced without it"
	case p.Result == noDevice && limited:
		return fmt.Sprintf("CUDA_VISIBLE_DEVICES is %q; unset it, or name a GPU that nvidia-smi lists", visible)
	}
	return cmp.Or(fixes[p.Result], askDriver)
}

// checkCUDA runs a kernel untraced, and reports whether that worked.
func checkCUDA(ctx context.Context, report func(Check)) bool {
	p, err := runProbe(ctx, slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.Contains(entry, "_INJECTION64_PATH=") }))
	driver := Check{Subject: "driver", Found: fmt.Sprintf("supports CUDA %d.%d", p.Version/1000, p.Version%1000/10)}
	switch {
	case err != nil:
		driver = Check{"driver", Failed, "a process that only starts CUDA " + err.Error(), askDriver}
	case p.Version == 0 || p.Failed == "cuInit" && p.Result != noDevice && p.Result != 101:
		driver = Check{"driver", Failed, p.problem(), p.fix()}
	case p.Version < oldestDriver:
		driver.Verdict, driver.Fix = Failed, "update it to one for CUDA 12 or later"
	}
	report(driver)
	switch {
	case driver.Verdict == Failed:
		report(Check{Subject: "devices", Verdict: Skipped, Found: "they need the driver"})
	case p.Failed != "":
		report(Check{"devices", Failed, p.problem(), p.fix()})
	default:
		report(Check{Subject: "devices", Found: display.Counted(uint64(len(p.Models)), "GPU") + ": " + strings.Join(slices.Compact(p.Models), ", ")})
		return true
	}
	return false
}

// checkDeviceFiles checks that the user may open NVIDIA's device files. Access to one GPU is enough, since a
// scheduler may deny the others.
func checkDeviceFiles(folder string) Check {
	for _, pattern := range []string{"nvidiactl", "nvidia-uvm", "nvidia[0-9]*"} {
		files, _ := filepath.Glob(filepath.Join(folder, pattern))
		if len(files) == 0 && pattern == "nvidiactl" {
			return Check{Subject: "permissions", Verdict: Skipped, Found: "there are no NVIDIA device files"}
		}
		if len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool { return unix.Access(file, unix.R_OK|unix.W_OK) == nil }) {
			return Check{"permissions", Failed, fmt.Sprintf("user %d may not use %s", os.Getuid(), files[0]), "join the group that owns it, often video, and log in again"}
		}
	}
	return Check{Subject: "permissions", Found: fmt.Sprintf("user %d may use the GPU's device files", os.Getuid())}
}
