package supervise

import (
	"math"
	"os"
	"strings"
)

// maxCores returns how many cores the pipeline should use. Two are enough, one to read and one to send. With
// more, Go spreads the same work over them, at a cost in cache misses and memory. There is no limit with
// gzip or JSON, which can occupy several cores and must not starve the reader, or if GOMAXPROCS is set.
func maxCores(protocol string) int {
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
