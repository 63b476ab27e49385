package test

import (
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
	for _, name := range []string{"every-kind", "pytorch-train", "generate", "compiled", "operators", "jax", "nccl", "slow", "no-ranges"} {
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
