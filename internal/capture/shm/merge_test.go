package shm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"
	"unsafe"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A fakeWriter fills a segment as the core does.
type fakeWriter struct {
	*Segment
	next uint32
}

func newFakeWriter() *fakeWriter {
	return &fakeWriter{Segment: NewSegment(make([]byte, ChunksOffset+64*ChunkSize))}
}

// ends writes a chunk with the end of the range whose id is each stamp.
func (w *fakeWriter) ends(lane uint64, sealed bool, stamps ...uint64) {
	index, used := w.next, firstRecord
	w.next++
	for _, stamp := range stamps {
		r := (*RawBrief)(unsafe.Pointer(&w.chunk(index)[used]))
		r.Head.Kind, r.Head.Size = KindEnd, 24
		word64(&r.Head.Stamp).Store(stamp)
		word64(&r.ID).Store(stamp)
		used += 24
	}
	if sealed {
		used |= ChunkSealed
	}
	h := w.chunkHeader(index)
	word64(&h.Lane).Store(lane)
	word64(&h.Claim).Store(stamps[0])
	word32(&h.Used).Store(used)
	word64(&w.header.InUse[0]).Or(1 << index)
}

func (w *fakeWriter) readUpTo(cut uint64, handle func(event.Event)) {
	d := decoder{texts: newTexts(w.Segment), handle: handle, streams: map[uint64]uint64{}, timeline: timeline{slope: 1}}
	w.scan()
	w.read(cut, 1<<40, d.decode)
}

func TestLanesAreMergedByTimeUpToTheCut(t *testing.T) {
	w := newFakeWriter()
	w.ends(1, false, 6, 9)
	w.ends(2, false, 2, 3, 7)
	w.ends(1, true, 1, 4)
	var got []int64
	note := func(e event.Event) { got = append(got, e.Head().Time) }
	w.readUpTo(6, note)
	if !slices.Equal(got, []int64{1, 2, 3, 4, 6}) || w.header.InUse[0] != 0b011 {
		t.Errorf("got %v, with chunks %b in use", got, w.header.InUse[0])
	}
	w.readUpTo(100, note)
	if !slices.Equal(got[5:], []int64{7, 9}) {
		t.Errorf("then got %v", got[5:])
	}
}

func TestDamagedMemoryIsSkippedAndCounted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := newFakeWriter()
	var damaged uint64
	for range 5000 {
		w.Segment, w.next = NewSegment(w.memory), 0
		w.ends(1, true, 1, 2, 3, 4, 5, 6, 7, 8)
		for range 1 + random.IntN(4) {
			w.chunk(0)[random.IntN(200)] = byte(random.IntN(1 << random.IntN(9)))
		}
		w.readUpTo(1<<40, func(e event.Event) {
			text := fmt.Sprint(e)
			if !utf8.ValidString(text) {
				t.Fatalf("got %q", text)
			}
		})
		damaged += w.damaged
	}
	if damaged == 0 {
		t.Error("no damage was counted")
	}
}
