package shm

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/capture/symbols"
	"github.com/gpuspan/gpuspan/internal/memo"
)

// maxCachedPython bounds the bytes of each cache of pythonStacks.
const maxCachedPython = 2 << 20

// pythonStacks holds the parts that a process's Python stacks have in common.
type pythonStacks struct {
	frames memo.Table[pythonPlace, event.Frame]
	files  memo.Table[pythonFile, event.Frame] // has only File and Own
}

// A pythonPlace is an instruction: the id of its code object, and its offset there.
type pythonPlace struct{ code, offset uint32 }

// A pythonFile is the ids of a file's name and of the working folder.
type pythonFile struct{ name, folder uint32 }

// pythonStack returns the stack whose innermost frame has this id, or nil if its entries are damaged.
func (d *decoder) pythonStack(id uint32) *event.Stack {
	var frames [PythonMaxFrames]event.Frame
	count, truncated := 0, false
	for ; id != 0; count++ {
		raw, _, ok := load[RawPythonFrame](d.pythonEntry(id))
		if !ok || count == len(frames) {
			return nil
		}
		frames[count], ok = d.pythonFrame(pythonPlace{raw.Code, raw.Offset &^ PythonTruncated})
		if !ok {
			return nil
		}
		truncated = truncated || raw.Offset&PythonTruncated != 0
		id = raw.Caller
	}
	stack := &event.Stack{Frames: append([]event.Frame(nil), frames[:count]...), Truncated: truncated}
	symbols.SettlePython(stack.Frames)
	return stack
}

// pythonEntry returns the content of one of Python's entries in the string table, or nil.
func (d *decoder) pythonEntry(id uint32) []byte {
	entry, _ := d.texts.segment.entry(id)
	_, content, _ := load[RawPythonEntry](entry)
	return content
}

func (d *decoder) pythonFrame(place pythonPlace) (frame event.Frame, ok bool) {
	cache := &d.stacks.python
	frame, ok = cache.frames.Get(place)
	if ok {
		return frame, true
	}
	code, _, ok := load[RawPythonCode](d.pythonEntry(place.code))
	if !ok {
		return frame, false
	}
	file := pythonFile{code.File, code.Folder}
	frame, ok = cache.files.Get(file)
	if !ok {
		frame.File, frame.Own = symbols.PythonFile(d.pythonText(file.name), d.pythonText(file.folder))
		frame.File = validText(frame.File)
		cache.files.Put(file, frame, len(frame.File), maxCachedPython)
	}
	frame.Function = d.texts.fromBytes([]byte(d.pythonText(code.Name)))
	_, table, _ := load[uint32](d.pythonEntry(code.Lines))
	frame.Line = code.Line
	if place.offset != PythonNotStarted {
		frame.Line = symbols.PythonLine(int(code.Minor), table, int32(code.Line), place.offset)
	}
	cache.frames.Put(place, frame, len(frame.Function)+len(frame.File), maxCachedPython)
	return frame, true
}

// pythonText returns the text with an id, as the bytes that the file system would have for it.
// Those need not be valid UTF-8.
func (d *decoder) pythonText(id uint32) string {
	width, characters, _ := load[uint32](d.pythonEntry(id))
	if width != 1 && width != 2 && width != 4 {
		return string(characters)
	}
	var text strings.Builder
	for ; len(characters) >= int(width); characters = characters[width:] {
		r := rune(characters[0])
		switch width {
		case 2:
			r = rune(binary.NativeEndian.Uint16(characters))
		case 4:
			r = rune(binary.NativeEndian.Uint32(characters))
		}
		// Python keeps a byte of a path that it could not decode as a lone surrogate.
		const escaped = 0xdc00
		if r >= escaped+utf8.RuneSelf && r <= escaped+0xff {
			text.WriteByte(byte(r))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}
