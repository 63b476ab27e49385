//go:build gpu

package gpu

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestManagedMemoryShowsItsMigrations(t *testing.T) {
	r := trace(t, recordAs("managed"), nvcc(t, "programs/transfers.cu"), "managed").Succeeded(t)
	r.Says(t, "Nothing was lost")
	testkit.CheckMigrations(t, r.Spans)
}

func TestManagedVariableShowsItsMigrations(t *testing.T) {
	spans := trace(t, nvcc(t, "programs/managed_variable.cu")).Succeeded(t).Spans
	if len(spans.Named("migration HtoD")) == 0 || len(spans.Named("migration DtoH")) == 0 {
		t.Errorf("got %s", spans.Forest())
	}
}

func TestBatchedCopyHasItsCount(t *testing.T) {
	var copies, bytes int
	for _, s := range trace(t, nvcc(t, "programs/transfers.cu"), "batch").Succeeded(t).Spans.One(t, "batch").Children {
		copies += max(1, s.Int("cuda.memcpy.count"))
		bytes += s.Int("cuda.bytes")
	}
	if copies != 16 || bytes != 16*4096 {
		t.Errorf("got %d copies of %d bytes in all", copies, bytes)
	}
}

func TestLookingUpAndLoadingAFunctionAreSeen(t *testing.T) {
	spans := traceAll(t, nvcc(t, "programs/transfers.cu"), "lookup").Succeeded(t).Spans
	for name, want := range map[string]string{"missing": "missing[cuModuleGetFunction failed]", "load": "load(module load)"} {
		got := spans.One(t, name).Tree()
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAllocationsAreStallsUnlessAStreamOrdersThem(t *testing.T) {
	spans := traceAll(t, nvcc(t, "programs/allocations.cu")).Succeeded(t).Spans
	for way, want := range map[string]bool{"device": true, "pinned": true, "registered": true, "mapped": true, "pooled": false} {
		r := spans.One(t, way)
		t.Log(r.Tree())
		allocates, frees := len(r.Children.OfKind("alloc")) > 0, len(r.Children.Named("blocking free")) > 0
		// Unmapping may be too quick to count.
		if allocates != want || frees != want && way != "mapped" {
			t.Errorf("got %s", r.Tree())
		}
	}
}
