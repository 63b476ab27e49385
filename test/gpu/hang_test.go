//go:build gpu

package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// Each of three NCCL ranks has an agent of its own. The verdict comes from the rings that the agents save.
func TestWatchdogsNameTheRankThatHoldsTheOthersUp(t *testing.T) {
	needGPU(t)
	t.Parallel()
	script := filepath.Join(work, "programs/ranks.py")
	for _, fault := range []string{"skips", "stopped", "other-collective"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			j := startRanks(t, rankCase{name: "hang-" + fault, fault: fault, flags: func(int) []string { return []string{"--hang-after=4s"} }})
			if !j.awaitReady(time.Now().Add(maxRankStart)) {
				j.kill(t)
				t.Fatal("the job did not get ready")
			}
			began := time.Now()
			j.train()
			// A rank may also have been silent while it waited for the others to start.
			rings := map[any]string{}
			for len(rings) < 3 && time.Since(began) < 45*time.Second {
				time.Sleep(200 * time.Millisecond)
				for _, s := range j.collector.Spans() {
					file, _ := s.Attrs["gpuspan.recording"].(string)
					_, err := os.Stat(file)
					if s.Attrs["gpuspan.silence.reason"] != nil && s.Start > began.UnixNano() && err == nil && len(s.Children) == 0 {
						rings[s.Resource["gpuspan.rank"]] = file
					}
				}
			}
			args := []string{"report"}
			for _, file := range rings {
				args = append(args, file)
			}
			report := testkit.Run(t, testkit.Command(t, filepath.Join(binaries, "gpuspan"), args...))
			for rank, r := range j.kill(t) {
				if rank != 1 || fault != "skips" {
					r.Says(t, fmt.Sprintf("HANG: rank %d", rank))
				}
			}
			t.Logf("from the rings %v:\n%s%s", rings, report.Stdout, report.Stderr)
			line := "ranks.py:" + strconv.Itoa(lineWith(t, script, "# guilty: "+fault))
			want := map[string]string{
				"skips":            `rank 1 never entered all-reduce \d+; it is at ` + line,
				"stopped":          `rank 1 never entered all-reduce \d+; it is stopped`,
				"other-collective": `rank 1 entered broadcast \d+ .*at ` + line,
			}[fault]
			report.Stdout = strings.Join(strings.Fields(report.Stdout), " ")
			report.Prints(t, want)
		})
	}
}

func TestAGPUFaultSavesTheRing(t *testing.T) {
	program := safety(t)
	t.Parallel()
	r := traceAll(t, program, "illegal-access")
	r.Says(t, "what came before the GPU fault is saved")
	file, _ := r.Spans.One(t, "faulty").Attrs["gpuspan.recording"].(string)
	testkit.Run(t, testkit.Command(t, filepath.Join(binaries, "gpuspan"), "report", file)).Succeeded(t).Prints(t, "CUDA_ERROR_ILLEGAL_ADDRESS", "faulty")
}
