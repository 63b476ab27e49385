package symbols

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
)

// A functionTable finds symbols by address. It leaves them in the mapped file, because [elf.File.Symbols]
// would copy every name, and a large library has a hundred megabytes of those.
type functionTable struct {
	symbols, names []byte
	sorted         []functionStart
}

type functionStart struct {
	address      uint64
	size, symbol uint32
}

// readFunctions returns nil if o has no symbols, or too many.
func readFunctions(o *object) *functionTable {
	im := o.details()
	section := im.elf.SectionByType(elf.SHT_SYMTAB)
	if section == nil {
		im = &o.image
		section = im.elf.SectionByType(elf.SHT_DYNSYM)
	}
	if section == nil {
		return nil
	}
	t := &functionTable{symbols: im.content(section), names: im.content(im.elf.Sections[section.Link])}
	count := len(t.symbols) / elf.Sym64Size
	if !o.reserve(16 * uint64(count)) {
		return nil
	}
	t.sorted = make([]functionStart, 0, count)
	for i := range count {
		s := t.symbols[i*elf.Sym64Size:] // an elf.Sym64
		address, size := binary.LittleEndian.Uint64(s[8:]), binary.LittleEndian.Uint64(s[16:])
		if elf.ST_TYPE(s[4]) == elf.STT_FUNC && binary.LittleEndian.Uint16(s[6:]) != uint16(elf.SHN_UNDEF) && size > 0 {
			t.sorted = append(t.sorted, functionStart{address, uint32(size), uint32(i)})
		}
	}
	// Global symbols follow local ones in the file, so among aliases a global one comes last, and is found.
	slices.SortFunc(t.sorted, func(a, b functionStart) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.symbol, b.symbol))
	})
	return t
}

// symbol returns the mangled name of the function that holds an address, or "". The nearest symbol will not do:
// in a stripped file, that is usually another function's.
func (t *functionTable) symbol(address uint64) string {
	if t == nil {
		return ""
	}
	i := sort.Search(len(t.sorted), func(i int) bool { return t.sorted[i].address > address }) - 1
	if i < 0 || address-t.sorted[i].address >= uint64(t.sorted[i].size) {
		return ""
	}
	return cString(t.names, binary.LittleEndian.Uint32(t.symbols[int(t.sorted[i].symbol)*elf.Sym64Size:]))
}
