package test

import (
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/eventtest"
)

// measuredSteps makes a loop on a made-up GPU, whose time is half matmuls and half streaming.
func measuredSteps(t *testing.T) string {
	t.Helper()
	return madeUpRun(t, func(s *eventtest.Stream) {
		s.Measure(eventtest.MadeUpGPU{Uses: eventtest.KernelUses, Samples: true})
		for range 100 {
			s.LaunchWork(eventtest.Shaped("matmul", 1000, 256), 7100*time.Microsecond)
			s.LaunchWork(eventtest.Shaped("stream", 1000, 256), 7100*time.Microsecond)
			s.Sync()
			s.Flush()
		}
	})
}

func pageShowsCounters(t *testing.T, b browser) {
	page, _ := writePage(t, measuredSteps(t))
	b.open(page + "#view=0_1500000000&span=142000000_1420000000")
	b.want(`charts.querySelector("select").value.includes("Hardware counters")`)
	b.wantText("charts", "Means in the selected time", "tensor cores 45%", "SMs active 100%")
	b.want(`chart.getContext("2d").getImageData(0, 0, chart.width, chart.height).data.some((value) => value > 0)`)
	b.wantText("tables", "What bounds the top kernels")
}

func TestReportSaysWhatBoundsStepsAndKernels(t *testing.T) {
	path := measuredSteps(t)
	kernels := []string{`compute +90% +100% +90% +15% +20% +1.3 GiB +matmul`, `memory +85% +100% +0% +10% +85% +5.6 GiB +stream`}
	cli(t, "report", path).Succeeded(t).Prints(t, append(kernels, `partly by\s+compute`, `What bounds a steady step\n.*\n +mixed +5[23]% +100% +45% `)...)
	cli(t, "report", "--from=0.5s", "--to=1s", path).Succeeded(t).Prints(t, `compute +90% .* matmul`, `mixed +5[23]% `)
	cli(t, "report", "--csv", path).Succeeded(t).Prints(t, `kernel_use,matmul,+bound,+compute`, `step_use,.*,tensor_active,.*0.45`)
}
