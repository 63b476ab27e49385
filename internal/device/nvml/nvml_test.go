package nvml

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDeclarationsMatchNVIDIAsHeader(t *testing.T) {
	testkit.Compile(t, "testdata/abi.c", "-c", "-Wno-deprecated-declarations", "-isystem", testkit.Headers(t, "13.2"))
}

func standIn(t *testing.T, flags ...string) string {
	t.Helper()
	return testkit.Compile(t, "testdata/standin.c", append(flags, "-shared", "-fPIC", "-isystem", testkit.Headers(t, "13.2"))...)
}

func wholeReading() *event.Reading {
	return &event.Reading{
		Header: event.Header{Time: 3e9}, UUID: "GPU-0", Since: 2e9, MemoryUsed: 300, MemoryReserved: 100, MemoryTotal: 1000,
		Users:       []event.User{{PID: 7, Memory: 200}, {PID: 8, Memory: -1}},
		Utilization: 0.5, Watts: 70, PowerLimit: 700, Celsius: 42, SMClock: 1500, MaxSMClock: 2000, MemoryClock: 2600, Throttle: event.ThrottlePowerCap,
		DRAMPeak: 3328e9, SMActive: 0.02, Occupancy: 0.03, TensorActive: 0.05, DRAMThroughput: 0.1,
		PCIeSent: 20 << 20, PCIeReceived: 21 << 20, NVLinkSent: 61 << 20, NVLinkReceived: 60 << 20,
	}
}

func withoutMeans(r *event.Reading) {
	r.Since, r.SMActive, r.Occupancy, r.TensorActive, r.DRAMThroughput = r.Time, -1, -1, -1, -1
	r.PCIeSent, r.PCIeReceived, r.NVLinkSent, r.NVLinkReceived = -1, -1, -1, -1
}

func TestARefusedOrMissingCallCostsOnlyItsOwnGauge(t *testing.T) {
	whole := standIn(t)
	for call, change := range map[string]func(*event.Reading){
		"nvmlShutdown":                            func(*event.Reading) {},
		"nvmlDeviceGetUtilizationRates":           func(r *event.Reading) { r.Utilization = -1 },
		"nvmlDeviceGetMemoryInfo":                 func(*event.Reading) {},
		"nvmlDeviceGetMemoryInfo_v2":              func(r *event.Reading) { r.MemoryUsed, r.MemoryReserved = -1, 0 },
		"nvmlDeviceGetPowerUsage":                 func(r *event.Reading) { r.Watts = -1 },
		"nvmlDeviceGetTemperature":                func(*event.Reading) {},
		"nvmlDeviceGetTemperatureV":               func(r *event.Reading) { r.Celsius = 41 },
		"nvmlDeviceGetClockInfo":                  func(r *event.Reading) { r.SMClock, r.MemoryClock, r.DRAMPeak = -1, -1, -1 },
		"nvmlDeviceGetCurrentClocksEventReasons":  func(r *event.Reading) { r.Throttle = 0 },
		"nvmlDeviceGetComputeRunningProcesses_v3": func(r *event.Reading) { r.Users = nil },
		"nvmlGpmQueryDeviceSupport":               withoutMeans,
		"nvmlGpmSampleGet":                        withoutMeans,
		"nvmlDeviceGetHandleByUUID":               nil,
	} {
		t.Setenv("NVML_REFUSES", call)
		var want *event.Reading
		if change != nil {
			want = wholeReading()
			change(want)
		}
		for how, path := range map[string]string{"refused": whole, "missing": standIn(t, "-D"+call+"=absent")} {
			library := open(path)
			if library == nil {
				t.Fatalf("with %s %s, NVML does not open", call, how)
			}
			var got *event.Reading
			gpu := library.Find("GPU-0")
			if gpu != nil {
				gpu.Read(1e9)
				gpu.Read(2e9)
				got = gpu.Read(3e9)
			}
			library.Close()
			if !cmp.Equal(want, got) {
				t.Errorf("with %s %s: %s", call, how, cmp.Diff(want, got))
			}
		}
	}
	t.Setenv("NVML_REFUSES", "nvmlInit_v2")
	if open(whole) != nil || open(whole+".absent") != nil {
		t.Error("NVML opens without a driver")
	}
}

func TestMeansNeedTwoSamplesThatAreFarEnoughApart(t *testing.T) {
	library := open(standIn(t))
	defer library.Close()
	gpu := library.Find("GPU-0")
	first, early, later := gpu.Read(2e9), gpu.Read(2.01e9), gpu.Read(3e9)
	if first.SMActive != -1 || early.SMActive != -1 || early.MemoryUsed != 300 || !cmp.Equal(later, wholeReading()) {
		t.Errorf("got %+v, %+v and %+v", first, early, later)
	}
	for variable, want := range map[string]error{"NVML_MIG": ErrMIG, "NVML_DENIES": ErrPermission, "NVML_NOTHING": nil} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "1")
			gpu := library.Find("GPU-0")
			gpu.Read(1e9)
			if !errors.Is(gpu.WhyNoMeans(), want) {
				t.Errorf("got %v; want %v", gpu.WhyNoMeans(), want)
			}
		})
	}
}
