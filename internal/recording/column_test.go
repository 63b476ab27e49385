package recording

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestColumnReadsVarintsOfEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var c column
	values := make([]uint64, 10_000)
	for i := range values {
		values[i] = random.Uint64() >> random.IntN(65)
		c.bytes = binary.AppendUvarint(c.bytes, values[i])
	}
	c.bytes = append(c.bytes, 0x80)
	for _, want := range values {
		got := c.read()
		if got != want || c.failed {
			t.Fatalf("got %#x, want %#x", got, want)
		}
	}
	c.read()
	if !c.failed {
		t.Error("half a number was read")
	}
}
