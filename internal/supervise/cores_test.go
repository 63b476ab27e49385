package supervise

import (
	"os"
	"strings"
	"testing"
)

func TestPipelineKeepsToTwoCoresUnlessSendingNeedsMore(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") || name == "GOMAXPROCS" {
			t.Setenv(name, "")
		}
	}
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
		if got := mostCores(c.protocol); (got == 2) != c.limited {
			t.Errorf("%+v: got %d", c, got)
		}
		t.Setenv(c.name, "")
	}
}
