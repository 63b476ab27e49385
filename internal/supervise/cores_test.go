package supervise

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestPipelineKeepsToTwoCoresUnlessSendingNeedsMore(t *testing.T) {
	testkit.CleanEnvironment()
	t.Setenv("GOMAXPROCS", "")
	for _, c := range []struct {
		protocol, name, value string
		limited               bool
	}{
		{"", "OTEL_EXPORTER_OTLP_COMPRESSION", "none", true},
		{"grpc", "OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", true},
		{"http/json", "GOMAXPROCS", "", false},
		{"", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", false},
		{"", "OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP", false},
		{"", "GOMAXPROCS", "8", false},
	} {
		t.Setenv(c.name, c.value)
		got := maxCores(c.protocol)
		if (got == 2) != c.limited {
			t.Errorf("%+v: got %d", c, got)
		}
		t.Setenv(c.name, "")
	}
}
