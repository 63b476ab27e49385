package test

import (
	"strings"
	"testing"
)

func TestARealKernelOfOneBlockIsNamedWithoutTheDevicesLimits(t *testing.T) {
	cli(t, "report", loopRecording("slow-kernels")).Succeeded(t).Prints(t,
		`1\. Low occupancy.*\n +one_block takes 57\.9 ms`, `524,288 +32 +16 +195\.3 KiB +smem_hog`)
}

func TestRealTrainingInFloat32GetsSlowMath(t *testing.T) {
	cli(t, "report", "testdata/planted/pytorch-healthy.gpuspan").Succeeded(t).Prints(t,
		`1\. Slow math.*\n +GEMMs in fp32 without tensor cores`, `torch\.autocast`, `Kinds of GPU work, per steady step\n.*\n.* 9\d\.\d% +gemm`)
}

func TestCopiesHaveTheirBandwidthInTextAndCSV(t *testing.T) {
	path := loopRecording("numba")
	cli(t, "report", path).Succeeded(t).Prints(t, `32 MiB +16 MiB +[\d.]+ GB/s +memcpy HtoD`)
	cli(t, "report", "--csv", path).Succeeded(t).Prints(t, `\nstep_kernel_fact,memcpy HtoD,+bytes_per_second,+\d{9,11}\n`, `\nstep_kind,copy,+\d+,`)
}

func TestRealSlowKernelsAreNamedWithTheirCauses(t *testing.T) {
	r := cli(t, "report", "testdata/slow-launches.gpuspan").Succeeded(t)
	r.Stdout = strings.Join(strings.Fields(r.Stdout), " ")
	r.Prints(t, `one_block takes [^,]*, and has a grid of 1 block for the GPU's 132 SMs`, `smem_hog takes [^,]*, and has 195\.3 KiB of shared`, `spill takes [^,]*, and has 2 KiB of local`)
	r.Prints(t, `132 SMs\. The counters show that latency bounds it`, `spilled registers\. The counters show that memory bandwidth bounds it`, `1\.6%\)\. The counters show that latency`)
	r.Prints(t, `memory ~81% [^a-z]* ~4\.3 GiB gather<32>`, `latency ~52% [^a-z]* ~512\.7 MiB gather<1>`)
}

func TestEachRealKernelOfOverTwoSamplesHasCounters(t *testing.T) {
	spans := cli(t, "export", "--format=otlp-json", "testdata/slow-launches.gpuspan").Succeeded(t).Stdout
	const long = 3 * 21 // the launches of one_block, spill and smem_hog
	got := strings.Count(spans, `"gpuspan.gpu.sm_active"`)
	if got < long {
		t.Errorf("%d spans have counters, want at least %d", got, long)
	}
}
