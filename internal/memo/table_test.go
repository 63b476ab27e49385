package memo

import "testing"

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
		most = max(most, len(table.entries))
	}
	if most*size > limit || most*size < limit*9/10 {
		t.Errorf("it held up to %d entries", most)
	}
}
