package interval

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
)

const (
	// maxKept is how many separate intervals a Union keeps unpacked, and packs at a time.
	maxKept = 1 << 13
	// maxPacked bounds the bytes of older intervals. One takes about four.
	maxPacked = 4 << 20
)

// A Union measures an endless stream of intervals in bounded memory. They may come in any order.
// It is exact unless an interval reaches back before the latest million or so separate ones; that
// part is not counted. The zero value is empty.
type Union struct {
	recent  []Interval // from boundary on
	merged  int        // how many of those, from the first, are in order and apart
	covered int64      // by these, by the chunks, and by all before floor

	floor, boundary int64
	chunks          []chunk    // which divide the time from floor to boundary among them
	packed          int        // their bytes
	late            []Interval // from before boundary, and not yet in the chunks
}

// A chunk holds the separate intervals of a stretch of time. Each is two varints: the time since the
// previous one ended, and its length.
type chunk struct {
	Interval
	bytes []byte
}

// Add adds an interval of non-negative times.
func (u *Union) Add(i Interval) {
	if i.Start < u.boundary {
		u.addLate(Interval{max(i.Start, u.floor), min(i.End, u.boundary)})
		i.Start = u.boundary
	}
	if i.Start >= i.End {
		return
	}
	if len(u.recent) == cap(u.recent) {
		// Growing by append's small steps would allocate several times the final size.
		u.recent = slices.Grow(u.recent, min(7*len(u.recent), 3*maxKept-len(u.recent)))
	}
	u.recent = append(u.recent, i)
	if len(u.recent) < 3*maxKept {
		return
	}
	u.merge()
	if len(u.recent) >= 2*maxKept {
		u.packOldest()
	}
}

// Reset empties u, and keeps some of its memory for reuse.
func (u *Union) Reset() { *u = Union{recent: u.recent[:0]} }

// Forget frees u's memory, and keeps its sum. What is added later counts only from the end of all that it has had.
func (u *Union) Forget() {
	covered, end := u.Covered(), u.boundary
	if len(u.recent) > 0 {
		end = u.recent[len(u.recent)-1].End
	}
	*u = Union{covered: covered, floor: end, boundary: end}
}

// Covered returns the time covered so far.
func (u *Union) Covered() int64 {
	u.merge()
	u.mergeLate()
	return u.covered
}

// merge leaves alone the merged intervals that end before any new one starts.
func (u *Union) merge() {
	earliest := int64(math.MaxInt64)
	for _, i := range u.recent[u.merged:] {
		earliest = min(earliest, i.Start)
	}
	from := u.merged
	for ; from > 0 && u.recent[from-1].End >= earliest; from-- {
		u.covered -= u.recent[from-1].End - u.recent[from-1].Start
	}
	rest, covered := Merge(u.recent[from:])
	u.merged, u.covered = from+len(rest), u.covered+covered
	u.recent = u.recent[:u.merged]
}

// packOldest packs all but the latest maxKept intervals, which must have been merged.
func (u *Union) packOldest() {
	old := u.recent[:len(u.recent)-maxKept]
	c := chunk{Interval: Interval{u.boundary, old[len(old)-1].End}}
	c.pack(old)
	u.chunks, u.packed, u.boundary = append(u.chunks, c), u.packed+cap(c.bytes), c.End
	u.recent, u.merged = slices.Delete(u.recent, 0, len(old)), maxKept
	u.mergeLate()
}

func (u *Union) addLate(i Interval) {
	if i.Start >= i.End {
		return
	}
	u.late = append(u.late, i)
	if len(u.late) >= 2*maxKept {
		u.mergeLate()
	}
}

// mergeLate packs anew the chunks that late intervals fall in, and then forgets the oldest beyond maxPacked.
func (u *Union) mergeLate() {
	late, _ := Merge(u.late)
	var all []Interval
	for len(late) > 0 {
		c := &u.chunks[sort.Search(len(u.chunks), func(i int) bool { return u.chunks[i].End > late[0].Start })]
		var before, after int64
		all, before = c.unpack(all[:0])
		for len(late) > 0 && late[0].Start < c.End {
			all = append(all, Interval{late[0].Start, min(late[0].End, c.End)})
			if late[0].End > c.End {
				late[0].Start = c.End
			} else {
				late = late[1:]
			}
		}
		all, after = Merge(all)
		u.packed -= cap(c.bytes)
		c.pack(all)
		u.packed, u.covered = u.packed+cap(c.bytes), u.covered+after-before
	}
	u.late = u.late[:0]
	for u.packed > maxPacked {
		u.floor, u.packed = u.chunks[0].End, u.packed-cap(u.chunks[0].bytes)
		u.chunks = slices.Delete(u.chunks, 0, 1)
	}
}

func (c *chunk) pack(intervals []Interval) {
	packed, end := make([]byte, 0, 4*len(intervals)), c.Start
	for _, i := range intervals {
		packed = binary.AppendUvarint(packed, uint64(i.Start-end))
		packed = binary.AppendUvarint(packed, uint64(i.End-i.Start))
		end = i.End
	}
	c.bytes = packed
}

// unpack appends c's intervals to s, and also returns the time that they cover.
func (c *chunk) unpack(s []Interval) (_ []Interval, covered int64) {
	end := c.Start
	for rest := c.bytes; len(rest) > 0; {
		gap, n := binary.Uvarint(rest)
		length, m := binary.Uvarint(rest[n:])
		start := end + int64(gap)
		end, covered, rest = start+int64(length), covered+int64(length), rest[n+m:]
		s = append(s, Interval{start, end})
	}
	return s, covered
}
