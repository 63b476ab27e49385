package testkit

import (
	"fmt"
	"maps"
	"testing"
)

// CheckMigrations checks the spans of the scenario managed in test/gpu/programs/transfers.cu.
func CheckMigrations(t *testing.T, spans Spans) {
	t.Helper()
	const size = 32 << 20
	want := map[string]int{"migration HtoD by prefetch": size, "migration DtoH by fault": size, "migration HtoD by fault": size}
	got := map[string]int{}
	for _, s := range spans.OfKind("memcpy") {
		got[fmt.Sprint(s.Name, " by ", s.Attrs["cuda.memcpy.cause"])] += s.Int("cuda.bytes")
	}
	if !maps.Equal(got, want) {
		t.Errorf("got these bytes: %v", got)
	}
}
