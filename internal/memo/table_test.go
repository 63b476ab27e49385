package memo

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit/heap"
)

func TestTableKeepsItsLatestEntriesWithinItsBytes(t *testing.T) {
	const size, limit = 4000, 100_000
	var table Table[int, int]
	most := 0
	for i := range 1000 {
		table.Put(i, -i, size, limit)
		got, ok := table.Get(i)
		if !ok || got != -i {
			t.Fatalf("entry %d is %d, %v", i, got, ok)
		}
		most = max(most, table.entries.Len())
	}
	if most*size > limit || most*size < limit*9/10 {
		t.Errorf("it held up to %d entries", most)
	}
}

func TestTableKeepsAnEntryThatIsInUse(t *testing.T) {
	var table Table[int, int]
	for i := range 1000 {
		table.Put(i, i, 1000, 10_000)
		if _, ok := table.Get(0); !ok {
			t.Fatalf("entry %d evicted the entry in use", i)
		}
	}
	if _, ok := table.Get(1); ok {
		t.Error("an unused entry stayed")
	}
}

func TestTableCountsAReplacedEntryOnce(t *testing.T) {
	var table Table[string, int]
	table.Put("other", 0, 1000, 3000)
	for i := range 10 {
		table.Put("replaced", i, 1000, 3000)
	}
	got, _ := table.Get("replaced")
	if _, ok := table.Get("other"); !ok || got != 9 {
		t.Errorf("the replaced entry is %d, and the other is present: %v", got, ok)
	}
}

func TestDeletingAnEntryFreesItsBytes(t *testing.T) {
	var table Table[string, int]
	table.Delete("absent")
	table.Put("kept", 0, 1000, 3000)
	table.Put("deleted", 0, 1000, 3000)
	table.Delete("deleted")
	table.Put("new", 0, 1000, 3000)
	_, kept := table.Get("kept")
	if _, ok := table.Get("deleted"); ok || !kept {
		t.Errorf("the deleted entry is present: %v; the kept one: %v", ok, kept)
	}
}

func TestTableKeepsAnOversizedEntryUntilTheNext(t *testing.T) {
	var table Table[string, int]
	table.Put("huge", 1, 5000, 1000)
	if _, ok := table.Get("huge"); !ok {
		t.Error("the entry was refused")
	}
	table.Put("small", 2, 0, 1000)
	if _, ok := table.Get("huge"); ok {
		t.Error("the entry stayed")
	}
}

func TestTableTakesAboutItsLimitOfHeap(t *testing.T) {
	const limit = 4 << 20
	for _, c := range []struct{ names, length int }{{200_000, 1}, {2000, 27_000}} {
		var table Table[string, string]
		before := heap.Live()
		for i := range c.names {
			name := strings.Repeat("x", c.length) + strconv.Itoa(i)
			table.Put(name, name, len(name), limit)
		}
		used := heap.Live() - before
		if used > limit*3/2 {
			t.Errorf("names of %d bytes took %d bytes", c.length, used)
		}
		runtime.KeepAlive(&table)
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	var table Table[string, int]
	var cache Cache[string, int]
	names := namesOfLength(2, 100)
	for i, name := range names {
		table.Put(name, i, len(name), 1<<20)
	}
	allocations := testing.AllocsPerRun(100, func() {
		for i, name := range names {
			fromTable, _ := table.Get(name)
			fromCache := cache.Get(Text(name), name, func() int { return i })
			if fromTable != i || fromCache != i {
				t.Fatalf("entry %d is %d and %d", i, fromTable, fromCache)
			}
		}
	})
	if allocations > 0 {
		t.Errorf("hits made %v allocations", allocations)
	}
}

func namesOfLength(count, length int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%0*d", length, i)
	}
	return names
}

// BenchmarkHit compares the two caches on names as long as a range's and as a templated kernel's.
func BenchmarkHit(b *testing.B) {
	const count = 128
	for _, length := range []int{16, 500} {
		names := namesOfLength(count, length)
		b.Run(fmt.Sprint("Table/", length), func(b *testing.B) {
			var table Table[string, int]
			for i, name := range names {
				table.Put(name, i, length, 1<<20)
			}
			for i := 0; b.Loop(); i++ {
				table.Get(names[i%count])
			}
		})
		b.Run(fmt.Sprint("Cache/", length), func(b *testing.B) {
			var cache Cache[string, int]
			for i := 0; b.Loop(); i++ {
				cache.Get(Text(names[i%count]), names[i%count], func() int { return i })
			}
		})
	}
}

// BenchmarkMiss is of a program whose names are all different, so that each one evicts another.
func BenchmarkMiss(b *testing.B) {
	names := namesOfLength(1<<18, 16)
	var table Table[string, string]
	for i := 0; b.Loop(); i++ {
		name := names[i%len(names)]
		if _, ok := table.Get(name); !ok {
			table.Put(name, name, len(name), 4<<20)
		}
	}
}
