package symbols

import (
	"cmp"
	"debug/dwarf"
	"math"
	"path/filepath"
	"slices"
)

const (
	// abbrevGrowth is how many times larger .debug_abbrev is once package dwarf has parsed it.
	abbrevGrowth = 14
	// maxCachedSpans bounds the functions' ranges that are kept for one file.
	maxCachedSpans = 1 << 17
	maxInlining    = 64
)

// debugInfo reads a file's DWARF. It looks only into the compilation units that it is asked about.
type debugInfo struct {
	data      *dwarf.Data
	units     []span                  // each covers all of a unit's code, and perhaps more
	functions map[dwarf.Offset][]span // by unit
	cached    int                     // how many spans are in functions
}

// A span is a range of addresses that belongs to a DWARF entry.
type span struct {
	low, high uint64
	entry     dwarf.Offset
}

func (s span) holds(address uint64) bool { return s.low <= address && address < s.high }

// A sourceFrame is a function, which may be inlined, and its line.
type sourceFrame struct {
	symbol, name string // the mangled name, which functions of internal linkage may lack, and the plain one
	file         string
	line         int
}

// readDebugInfo returns nil if o has no DWARF, or if that would take too much memory.
func readDebugInfo(o *object) (d *debugInfo) {
	if o.details().elf.Section(".debug_info") == nil {
		return nil
	}
	defer func(before int) {
		if d == nil {
			o.indexBytes = before
		}
	}(o.indexBytes)
	sections := map[string][]byte{}
	added := []string{"addr", "line_str", "str_offsets", "rnglists"} // by DWARF 5
	for _, name := range append([]string{"info", "abbrev", "line", "ranges", "str"}, added...) {
		content, ok := o.expand(".debug_" + name)
		if !ok {
			return nil
		}
		sections[name] = content
	}
	if !o.reserve(abbrevGrowth*uint64(len(sections["abbrev"])) + min(24*maxCachedSpans, uint64(len(sections["info"])))) {
		return nil
	}
	data, err := dwarf.New(sections["abbrev"], nil, nil, sections["info"], sections["line"], nil, sections["ranges"], sections["str"])
	if err != nil {
		return nil
	}
	for _, name := range added {
		_ = data.AddSection(".debug_"+name, sections[name])
	}
	d = &debugInfo{data: data, functions: map[dwarf.Offset][]span{}}
	d.findUnits()
	return d
}

func (d *debugInfo) findUnits() {
	r := d.data.Reader()
	for unit := next(r); unit != nil; unit = next(r) {
		all := span{low: math.MaxUint64, entry: unit.Offset}
		for _, s := range d.spans(unit) {
			all.low, all.high = min(all.low, s.low), max(all.high, s.high)
		}
		if all.high > 0 {
			d.units = append(d.units, all)
		}
		r.SkipChildren()
	}
}

// next returns nil at the end, and after an error.
func next(r *dwarf.Reader) *dwarf.Entry {
	e, err := r.Next()
	if err != nil {
		return nil
	}
	return e
}

// isDiscarded reports whether an address is one that linkers give to the code that they have left out.
func isDiscarded(address uint64) bool { return address <= 1 || address >= math.MaxUint64-1 }

func (d *debugInfo) spans(e *dwarf.Entry) (spans []span) {
	ranges, _ := d.data.Ranges(e)
	for _, r := range ranges {
		if !isDiscarded(r[0]) {
			spans = append(spans, span{r[0], r[1], e.Offset})
		}
	}
	return spans
}

func (d *debugInfo) holds(e *dwarf.Entry, address uint64) bool {
	return slices.ContainsFunc(d.spans(e), func(s span) bool { return s.holds(address) })
}

// open returns the entry at an offset, or nil, and a reader of what follows it.
func (d *debugInfo) open(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	r := d.data.Reader()
	r.Seek(offset)
	return next(r), r
}

// frames returns the functions at an address, from the innermost. It returns nil if the address has no line.
func (d *debugInfo) frames(address uint64) []sourceFrame {
	for _, s := range d.units {
		if !s.holds(address) {
			continue
		}
		unit, _ := d.open(s.entry)
		if unit == nil || !d.holds(unit, address) {
			continue
		}
		frames := d.framesIn(unit, address)
		if frames != nil {
			return frames
		}
	}
	return nil
}

func (d *debugInfo) framesIn(unit *dwarf.Entry, address uint64) (frames []sourceFrame) {
	table, err := d.data.LineReader(unit)
	if err != nil || table == nil {
		return nil
	}
	row, found := findRow(table, address)
	if !found {
		return nil
	}
	at := sourceFrame{file: fileName(unit, row.File), line: row.Line}
	files := table.Files()
	for _, e := range slices.Backward(d.calls(unit.Offset, address)) {
		at.symbol, at.name = d.names(e)
		frames = append(frames, at)
		line, _ := e.Val(dwarf.AttrCallLine).(int64)
		file, hasFile := e.Val(dwarf.AttrCallFile).(int64)
		at = sourceFrame{line: int(line)}
		if hasFile && uint64(file) < uint64(len(files)) {
			at.file = fileName(unit, files[file])
		}
	}
	if frames == nil {
		return []sourceFrame{at}
	}
	return frames
}

// fileName completes a name with the folder in which its unit was compiled. Package dwarf does not always do so in DWARF 5.
func fileName(unit *dwarf.Entry, f *dwarf.LineFile) string {
	if f == nil || f.Name == "" {
		return ""
	}
	folder, _ := unit.Val(dwarf.AttrCompDir).(string)
	if filepath.IsAbs(f.Name) || !filepath.IsAbs(folder) {
		return f.Name
	}
	return filepath.Join(folder, f.Name)
}

// findRow does the work of [dwarf.LineReader.SeekPC], which needs the table's sequences to be sorted. Few are.
func findRow(table *dwarf.LineReader, address uint64) (dwarf.LineEntry, bool) {
	row, following, discarded := dwarf.LineEntry{EndSequence: true}, dwarf.LineEntry{}, false
	for ; table.Next(&following) == nil; row = following {
		if row.EndSequence {
			discarded = isDiscarded(following.Address)
		} else if !discarded && row.Address <= address && address < following.Address {
			return row, true
		}
	}
	return row, false
}

// functionsOf lists the code of a unit's functions. It looks at every entry, because a lambda is inside its parent's.
func (d *debugInfo) functionsOf(unit dwarf.Offset) []span {
	spans, known := d.functions[unit]
	if known {
		return spans
	}
	top, r := d.open(unit)
	for depth := 1; top.Children && depth > 0 && len(spans) < maxCachedSpans; {
		e := next(r)
		if e == nil {
			break
		}
		if e.Tag == dwarf.TagSubprogram {
			spans = append(spans, d.spans(e)...)
		}
		if e.Tag == 0 {
			depth--
		} else if e.Children {
			depth++
		}
	}
	if d.cached+len(spans) > maxCachedSpans {
		clear(d.functions)
		d.cached = 0
	}
	d.functions[unit] = spans
	d.cached += len(spans)
	return spans
}

// calls returns the function that holds an address, and then the inlined calls that lead there.
func (d *debugInfo) calls(unit dwarf.Offset, address uint64) []*dwarf.Entry {
	functions := d.functionsOf(unit)
	i := slices.IndexFunc(functions, func(s span) bool { return s.holds(address) })
	if i < 0 {
		return nil
	}
	function, r := d.open(functions[i].entry)
	calls := []*dwarf.Entry{function}
	// depth counts the blocks that are open inside the last call.
	for depth := 0; calls[len(calls)-1].Children && depth >= 0 && len(calls) < maxInlining; {
		switch e := next(r); {
		case e == nil:
			return calls
		case e.Tag == 0:
			depth--
		case e.Tag == dwarf.TagInlinedSubroutine && d.holds(e, address):
			calls, depth = append(calls, e), 0
		case e.Tag == dwarf.TagLexDwarfBlock && e.Children:
			depth++
		default:
			r.SkipChildren()
		}
	}
	return calls
}

// names returns a function's names. They may be in the entry that e is an instance of, or in that one's declaration.
func (d *debugInfo) names(e *dwarf.Entry) (symbol, name string) {
	const mostReferences, attrMIPSLinkageName = 8, 0x2007 // before DWARF 4, that attribute had the mangled name
	text := func(a dwarf.Attr) string {
		s, _ := e.Val(a).(string)
		return s
	}
	for i := 0; i < mostReferences && e != nil && symbol == ""; i++ {
		symbol, name = cmp.Or(text(dwarf.AttrLinkageName), text(attrMIPSLinkageName)), cmp.Or(name, text(dwarf.AttrName))
		other, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			other, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		if !ok {
			break
		}
		e, _ = d.open(other)
	}
	return symbol, name
}
