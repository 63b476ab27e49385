package naming

import (
	"hash/maphash"
	"strings"

	"github.com/gpuspan/gpuspan/internal/memo"
)

// MinSeries is how many names must differ only in their numbers to share a row of a table.
const MinSeries = 20

// Weight returns how many entries a name counts as in a bounded table: one, and one more for each
// KiB. A limit on the sum of weights then bounds the table's bytes too.
func Weight(name string) int { return 1 + len(name)>>10 }

// Patterns groups labels into series, whose names differ only in their numbers. The zero value is ready to use.
type Patterns struct {
	short memo.Cache[uint64, string] // by a hash of the pattern
	long  memo.Table[string, string] // by the name
}

const maxShortName = 64

var patternSeed = maphash.MakeSeed()

// Of returns what a name has in common with the others of its series: "step 12" and
// "layers.3.mlp" give "step N" and "layers.N.mlp". A number that is part of a word stays.
// A UUID, or an id in hexadecimal, counts as a number.
func (p *Patterns) Of(l Label) string {
	if l.Source == Compiler {
		head, _, _ := strings.Cut(l.Name, ":")
		return head
	}
	if !strings.ContainsAny(l.Name, "0123456789") {
		return l.Name
	}
	if len(l.Name) <= maxShortName {
		// Most such names come once, so it is quicker to work the pattern out than to look the name up.
		var room [maxShortName]byte
		pattern := appendWithoutNumbers(room[:0], l.Name)
		hash := maphash.Bytes(patternSeed, pattern)
		return p.short.Get(uintptr(hash), hash, func() string { return string(pattern) })
	}
	pattern, known := p.long.Get(l.Name)
	if !known {
		pattern = string(appendWithoutNumbers(nil, l.Name))
		// The name may be part of a long message, which the cache must not keep alive.
		p.long.Put(strings.Clone(l.Name), pattern, len(l.Name)+len(pattern), maxCachedText)
	}
	return pattern
}

func appendWithoutNumbers(pattern []byte, name string) []byte {
	copied := 0
	for start := 0; start < len(name); start++ {
		end, digits := start, true
		for ; end < len(name) && isAlphanumeric(name[end]); end++ {
			digits = digits && name[end] <= '9'
		}
		if startsWithUUID(name[start:]) {
			end, digits = start+len(uuidForm), true
		}
		if digits && end > start || isHexID(name[start:end]) {
			pattern, copied = append(append(pattern, name[copied:start]...), 'N'), end
		}
		start = end
	}
	return append(pattern, name[copied:]...)
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' || c >= 0x80
}
