package symbols

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"runtime/debug"
	"slices"
	"sort"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A goTable reads the tables by which Go's runtime prints its own stacks. Unlike DWARF, they are in every
// Go program, even one from `go run` or one that is linked with -s -w.
//
// Package gosym gives functions and lines, but knows nothing of inlined calls. The constants here are
// what it takes to find those, in Go 1.20 and later.
type goTable struct {
	table *gosym.Table
	// These are parts of the mapped file. Each may run on past its end.
	names, values, functions, data []byte

	root   string // GOROOT/src/, or "" if the program was built with -trimpath
	module string // the main module's path

	isArchive bool // the Go is linked into a program in another language
}

const goMagic = 0xfffffff1

// Indexes of words in runtime.moduledata.
const (
	moduleHeader, moduleNames, moduleValues, moduleFunctions = 0, 1, 10, 13
	moduleText, moduleFunctionData, moduleWords              = 22, 40, 41
)

// readGoTable returns nil if o is no Go program, or if its tables would take too much memory.
func readGoTable(o *object) *goTable {
	const bytesOfFunction = 400 // in package gosym
	if o.elf.Section(".go.buildinfo") == nil {
		return nil
	}
	module := o.findGoModule()
	if module == nil {
		return nil
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(module[8*i:]) }
	header := o.at(word(moduleHeader))
	if !o.reserve(bytesOfFunction * uint64(binary.LittleEndian.Uint32(header[8:]))) {
		return nil
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(header, word(moduleText)))
	if err != nil || len(table.Funcs) == 0 {
		return nil
	}
	t := &goTable{
		table: table, names: o.at(word(moduleNames)), values: o.at(word(moduleValues)),
		functions: o.at(word(moduleFunctions)), data: o.at(word(moduleFunctionData)),
	}
	main := table.LookupFunc("runtime.main")
	if main != nil {
		file, _, _ := table.PCToLine(main.Entry)
		t.root = strings.TrimSuffix(file, "runtime/proc.go")
	}
	info, err := buildinfo.Read(bytes.NewReader(o.data))
	if err == nil {
		t.module = info.Main.Path
		t.isArchive = slices.Contains(info.Settings, debug.BuildSetting{Key: "-buildmode", Value: "c-archive"})
	}
	return t
}

// findGoModule returns the start of runtime.moduledata, or nil. Before Go 1.26 it has no section of its own.
func (im *image) findGoModule() []byte {
	const longestSection, longestHeader = 16 << 20, 256
	section := im.elf.Section(".go.module")
	if section == nil {
		section = im.elf.Section(".noptrdata")
	}
	if section == nil || section.Size > longestSection {
		return nil
	}
	for rest := im.relocated(section); len(rest) >= 8*moduleWords; rest = rest[8:] {
		start, names := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		if names <= start || names-start > longestHeader {
			continue
		}
		header := im.at(start)
		if len(header) > longestHeader && binary.LittleEndian.Uint32(header) == goMagic {
			return rest
		}
	}
	return nil
}

// relocated returns a copy of a section with its pointers filled in. Some linkers leave all that to the loader.
func (im *image) relocated(s *elf.Section) []byte {
	const size = 24 // of an elf.Rela64
	content := bytes.Clone(im.content(s))
	for r := im.section(".rela.dyn"); len(r) >= size && len(content) >= 8; r = r[size:] {
		offset, info := binary.LittleEndian.Uint64(r)-s.Addr, binary.LittleEndian.Uint64(r[8:])
		if offset <= uint64(len(content)-8) && elf.R_SYM64(info) == 0 {
			copy(content[offset:], r[16:size])
		}
	}
	return content
}

func (t *goTable) holds(address uint64) bool { return t.table.PCToFunc(address) != nil }

// frames returns the functions at an address that t holds, from the innermost.
func (t *goTable) frames(address uint64) (frames []frame) {
	if attempt(func() { frames = t.inlinedFrames(address) }) && frames != nil {
		return frames
	}
	// The line could be that of an inlined function, so only the outermost function is certain.
	f := t.table.PCToFunc(address)
	outer := t.frame(f.Name, f.Entry)
	outer.Line = 0
	return []frame{outer}
}

// inlinedFrames returns nil, or panics, if the tables are not laid out as expected.
func (t *goTable) inlinedFrames(address uint64) (frames []frame) {
	// These are offsets in runtime._func and runtime.inlinedCall.
	const tableCount, dataCount, tables, inlineTable, inlineData = 28, 43, 44, 2, 3
	const callName, callParent, callSize = 4, 8, 16
	u32 := func(b []byte, offset uint32) uint32 { return binary.LittleEndian.Uint32(b[offset:]) }

	index := sort.Search(len(t.table.Funcs), func(i int) bool { return t.table.Funcs[i].End > address })
	f := &t.table.Funcs[index]
	about := t.functions[u32(t.functions, 8*uint32(index)+4):]
	count := u32(about, tableCount)
	for count > inlineTable && about[dataCount] > inlineData && u32(about, tables+4*inlineTable) != 0 {
		i := valueAt(t.values[u32(about, tables+4*inlineTable):], address-f.Entry)
		if i < 0 {
			break
		}
		call := t.data[u32(about, tables+4*(count+inlineData)):][callSize*i:]
		name, parent := u32(call, callName), f.Entry+uint64(u32(call, callParent))
		if name == 0 || t.names[name-1] != 0 || parent >= f.End || len(frames) == maxInlining {
			return nil
		}
		frames = append(frames, t.frame(cString(t.names, name), address))
		address = parent
	}
	return append(frames, t.frame(f.Name, address))
}

// valueAt returns a table's value for an offset in its function. The table is a list of changes, each
// followed by the length of code for which the value then holds.
func valueAt(table []byte, offset uint64) int64 {
	quantum := uint64(1)
	if isARM {
		quantum = 4
	}
	value := int64(-1)
	for end := uint64(0); end <= offset; {
		change, n := binary.Varint(table)
		length, m := binary.Uvarint(table[n:])
		if m <= 0 || change == 0 && end > 0 {
			return -1
		}
		value, end, table = value+change, end+length*quantum, table[n+m:]
	}
	return value
}

func (t *goTable) frame(function string, address uint64) frame {
	file, line, _ := t.table.PCToLine(address)
	first, last := strings.Index(function, "["), strings.LastIndex(function, "]")
	if first >= 0 && last > first { // Like Go's own stacks, these leave out the arguments of generics.
		function = function[:first] + "[...]" + function[last+1:]
	}
	f := frame{Frame: event.Frame{Function: printable(function), File: printable(file), Line: uint32(max(line, 0))}}
	f.isGpuspan = isGpuspanGo(function, file)
	f.Own = !f.isGpuspan && t.isOwn(function, file)
	return f
}
