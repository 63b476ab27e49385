package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestJaeger(t *testing.T) {
	j := testkit.StartJaeger(t, "../tools/jaeger.yaml")

	t.Run("C over gRPC", func(t *testing.T) {
		cli(t, "run", "--endpoint", j.GRPC, "--service=c", program(t, "nvtx.c"), "forms").Succeeded(t).Lacks(t, "metric")
		j.Spans(t, "c").WantForest(t, formsForest)
	})
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		t.Run("C++ over "+protocol, func(t *testing.T) {
			cli(t, "run", "--endpoint", j.HTTP, "--protocol", protocol, "--service", protocol, program(t, "scoped.cc")).Succeeded(t).Lacks(t, "metric")
			spans := j.Spans(t, protocol)
			spans.WantForest(t, "solve(iterate(multiply[checked]) iterate(multiply[checked]))")
			for _, s := range spans.Named("multiply") {
				s.Want(t, map[string]any{"nvtx.domain": "solver", "nvtx.category": "linear", "nvtx.color": "#76B900"})
			}
		})
	}
	t.Run("each of 200 requests has its share", func(t *testing.T) {
		const path = "testdata/shares.gpuspan"
		c := testkit.NewCollector(t)
		cli(t, "export", "--endpoint", c.GRPC, path).Succeeded(t)
		sendRequests(t, j, c.Spans().OfKind("share"))
		cli(t, "export", "--endpoint", j.GRPC, "--service=batching", path).Succeeded(t)
		shares := j.Spans(t, "batching-gpu", "gpuspan.kind:share").OfKind("share")
		var shared, busy int
		for _, s := range shares {
			shared += int(s.Attrs["gpuspan.share.gpu_ns"].(float64))
		}
		for _, d := range reportOn(t, path).Devices {
			busy += int(d.Span - d.Idle)
		}
		t.Logf("%d shares have %d of %d ns", len(shares), shared, busy)
		if len(shares) != 200 || shared > busy || shared < busy*99/100 {
			t.Error("want 200 that are within 1% of the GPU's busy time")
		}
	})
	for _, name := range []string{"every-kind", "pytorch-train", "generate", "compiled", "operators", "jax", "nccl", "slow", "no-ranges", "loops/ranged-stalled"} {
		t.Run(name+" is neither moved nor warned about", func(t *testing.T) {
			path := "testdata/" + name + ".gpuspan"
			cli(t, "export", "--endpoint", j.GRPC, "--service", name, path).Succeeded(t)
			stored := map[string]*testkit.Span{}
			for _, s := range j.Spans(t, name) {
				stored[s.ID] = s
			}
			for _, sent := range replay(t, path).Spans {
				s := stored[sent.ID]
				if s == nil || s.Start != sent.Start/1000 || s.ParentID != sent.ParentID {
					t.Fatalf("%s is stored as %+v", sent.Name, s)
				}
			}
		})
	}
}

// sendRequests sends the shares' parents, as the server's own SDK would.
func sendRequests(t *testing.T, j testkit.Jaeger, shares testkit.Spans) {
	t.Helper()
	var spans []string
	for _, s := range shares {
		spans = append(spans, fmt.Sprintf(`{"name":"request","traceId":%q,"spanId":%q,"startTimeUnixNano":"%d","endTimeUnixNano":"%d"}`, s.Trace, s.ParentID, s.Start-1e6, s.End+1e6))
	}
	body := `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
	response, err := http.Post(j.HTTP+"/v1/traces", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
}

func TestJaegerFindsAStepAndAFinding(t *testing.T) {
	var variables []string
	if *screenshot != "" {
		variables = []string{"JAEGER_UI=" + testkit.Tool(t, "jaeger-ui", "jaeger-ui")}
	}
	j := testkit.StartJaeger(t, "../tools/jaeger.yaml", variables...)
	cli(t, "export", "--endpoint", j.GRPC, "--service=train.py", "testdata/loops/starved.gpuspan").Succeeded(t)
	step := j.Spans(t, "train.py", "gpuspan.step.index:16").One(t, "step")
	first := step.Children[0]
	if first.Name != "overview" || len(first.Children) > 8 || len(first.Children.Named("GPU idle: host busy outside CUDA")) == 0 {
		t.Errorf("the step opens on %.300s", first.Tree())
	}
	roots := j.Spans(t, "train.py", "gpuspan.finding.kind:starved").Where(func(s *testkit.Span) bool { return len(s.Events) > 0 })
	if len(roots.OfKind("step")) == 0 || len(roots.OfKind("process")) != 1 {
		t.Errorf("the finding is on %.300s", roots.Forest())
	}
	if *screenshot != "" {
		testkit.Run(t, testkit.Command(t, testkit.Program(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
			"--disable-component-update", "--hide-scrollbars", "--user-data-dir="+t.TempDir(), "--window-size=1600,640", "--virtual-time-budget=15000",
			"--run-all-compositor-stages-before-draw", "--screenshot="+*screenshot, j.Page("/trace/"+step.Trace))).Succeeded(t)
	}
}
