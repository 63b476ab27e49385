package shm

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// pythonTable has a file's name at 4, a function's at 28, a line table at 48, their code object at 68, and frames at 104 and 128.
var pythonTable = slices.Concat(words(0),
	words(20, 0, 0, 2), []byte("/\x00\xff\xdc\x21\x6a\x00\xd8"), words(14, 0, 0, 1), []byte("f\xe9\x00\x00"),
	words(16, 0, 0, 0), []byte{2, 1, 2, 5}, words(32, 0, 0, 4, 28, 0, 48, 10, 10),
	words(20, FormPython, 0, 0, 68, PythonNotStarted), words(20, FormPython, 0, 104, 68, 1|PythonTruncated))

func readPythonStack(s *Segment, table []byte, id uint32) *event.Stack {
	defer clear(s.memory[HeaderSize:][:copy(s.memory[HeaderSize:], table)])
	d := decoder{texts: newTexts(s)}
	return d.pythonStack(id)
}

func TestPythonStackIsDecodedUnlessItIsACircle(t *testing.T) {
	s := NewSegment(make([]byte, ChunksOffset))
	const file = "/\uFFFD模\uFFFD"
	want := &event.Stack{Truncated: true, Frames: []event.Frame{{Function: "fé", File: file, Line: 16, Own: true}, {Function: "fé", File: file, Line: 10, Own: true}}}
	diff := cmp.Diff(want, readPythonStack(s, pythonTable, 128))
	if diff != "" {
		t.Error(diff)
	}
	circle := slices.Concat(pythonTable, words(20, FormPython, 0, 152, 68, 0))
	if readPythonStack(s, circle, 152) != nil {
		t.Error("a frame that is its own caller gives a stack")
	}
}

func FuzzPythonStack(f *testing.F) {
	f.Add(pythonTable, uint32(128))
	s := NewSegment(make([]byte, ChunksOffset))
	f.Fuzz(func(t *testing.T, table []byte, id uint32) {
		stack := readPythonStack(s, table, id)
		if stack == nil {
			return
		}
		for _, frame := range stack.Frames {
			checkTexts(t, reflect.ValueOf(frame))
		}
	})
}
