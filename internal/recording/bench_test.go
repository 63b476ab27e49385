package recording

import (
	"path/filepath"
	"testing"
)

// BenchmarkWrite shows what a limit costs, for which the writer must know what is open.
func BenchmarkWrite(b *testing.B) {
	events, _ := read(b, "../../test/testdata/operators.gpuspan")
	for name, limit := range map[string]Limit{"limited": {}, "unlimited": {Bytes: -1}} {
		b.Run(name, func(b *testing.B) {
			w := create(b, filepath.Join(b.TempDir(), "run"), limit, new([]string))
			defer w.Close()
			for b.Loop() {
				write(w, events)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(events)), "ns/event")
		})
	}
}
