package analysis

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/naming"
)

func TestAdviceFitsWhatTheProgramIsWrittenWith(t *testing.T) {
	for _, c := range []struct{ executable, kernel, domain, want string }{
		{"solver", "relax", "", "cudaDeviceSynchronize"},
		{"solver", "_ZN2at6native4fillEv", "", "cudaDeviceSynchronize"},
		{"python3.12", "relax", "", "asnumpy"},
		{"python3.12", "_ZN2at6native4fillEv", "", ".item()"},
		{"python3.12", "fusion", naming.XLADomain, "block_until_ready"},
	} {
		r := startRun(t, "/usr/bin/"+c.executable)
		r.PushWith(event.Push{Annotation: event.Annotation{Domain: c.domain, Message: "start"}})
		r.PopWith(event.Pop{Domain: c.domain})
		repeat(r.Stream, 50, func(int) {
			r.Launch(c.kernel, 10*µs)
			computeAndWait(r.Stream, 200*µs)
			r.Sleep(100 * µs)
		})
		wantFirst(t, r.finish(job.Exit{Known: true}), "sync-in-loop", c.want)
	}
}
