package nvml

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDeclarationsMatchNVIDIAsHeader(t *testing.T) {
	testkit.Compile(t, "testdata/abi.c", "-c", "-Wno-deprecated-declarations", "-isystem", testkit.Headers(t, "13.2"))
}

func TestARefusedOrMissingCallCostsOnlyItsOwnGauge(t *testing.T) {
	build := func(flags ...string) string {
		return testkit.Compile(t, "testdata/standin.c", append(flags, "-shared", "-fPIC", "-isystem", testkit.Headers(t, "13.2"))...)
	}
	whole := build()
	for call, want := range map[string]Reading{
		"nvmlShutdown":                  {0.5, 300, 1000, 70, 42},
		"nvmlDeviceGetUtilizationRates": {-1, 300, 1000, 70, 42},
		"nvmlDeviceGetMemoryInfo":       {0.5, 300, 1000, 70, 42},
		"nvmlDeviceGetMemoryInfo_v2":    {0.5, -1, 1000, 70, 42},
		"nvmlDeviceGetPowerUsage":       {0.5, 300, 1000, -1, 42},
		"nvmlDeviceGetTemperature":      {0.5, 300, 1000, 70, 42},
		"nvmlDeviceGetTemperatureV":     {0.5, 300, 1000, 70, 41},
		"nvmlDeviceGetHandleByUUID":     {-1, -1, -1, -1, -1},
	} {
		t.Setenv("NVML_REFUSES", call)
		for how, path := range map[string]string{"refused": whole, "missing": build("-D" + call + "=absent")} {
			library := open(path)
			if library == nil {
				t.Fatalf("with %s %s, NVML does not open", call, how)
			}
			got := library.Read("GPU-0")
			library.Close()
			if got != want {
				t.Errorf("with %s %s, got %+v; want %+v", call, how, got, want)
			}
		}
	}
	t.Setenv("NVML_REFUSES", "nvmlInit_v2")
	if open(whole) != nil || open(whole+".absent") != nil {
		t.Error("NVML opens without a driver")
	}
}
