package supervise

import (
	"math"
	"os"
	"strings"
)

// mostCores returns how many cores the pipeline should use. One reads and one sends: with more, Go
// spreads the same work over them, at a cost in cache misses and memory. But gzip or JSON can take
// several, and must not starve the reader.
func mostCores(protocol string) int {
	settings := protocol
	for _, name := range []string{"PROTOCOL", "COMPRESSION", "TRACES_PROTOCOL", "TRACES_COMPRESSION"} {
		settings += " " + os.Getenv("OTEL_EXPORTER_OTLP_"+name)
	}
	settings = strings.ToLower(settings)
	if strings.Contains(settings, "gzip") || strings.Contains(settings, "json") || os.Getenv("GOMAXPROCS") != "" {
		return math.MaxInt
	}
	return 2
}
