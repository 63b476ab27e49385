package symbols

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestPythonLinesAgreeWithPython(t *testing.T) {
	for minor := 10; minor <= 14; minor++ {
		t.Run(fmt.Sprint("3.", minor), func(t *testing.T) {
			python := testkit.Tool(t, "pythons", fmt.Sprintf("python-3.%d/bin/python", minor))
			output, err := exec.Command(python, "testdata/python_lines.py").Output()
			if err != nil {
				t.Fatal(err)
			}
			checked := 0
			for line := range bytes.Lines(output) {
				var code struct {
					Table  string
					First  int32
					Ranges [][3]uint32 // from, to, line
				}
				if err := json.Unmarshal(line, &code); err != nil {
					t.Fatal(err)
				}
				table, _ := hex.DecodeString(code.Table)
				end := code.Ranges[len(code.Ranges)-1][1]
				for _, r := range append(code.Ranges, [3]uint32{end, end + 1, 0}) {
					first, last := PythonLine(minor, table, code.First, r[0]), PythonLine(minor, table, code.First, r[1]-1)
					if first != r[2] || last != r[2] {
						t.Fatalf("in the code at line %d, got %d and %d for %v", code.First, first, last, r)
					}
					checked++
				}
			}
			if checked < 3000 {
				t.Errorf("only %d ranges were checked", checked)
			}
		})
	}
}

// A table that is cut must give the same line as the whole one, or none.
func FuzzPythonLine(f *testing.F) {
	f.Add(10, []byte{4, 1, 0, 127, 6, 0x80, 2, 0xfe}, int32(7), uint32(5), 4)
	f.Add(12, []byte{0x80, 0, 0xd9, 4, 8, 0xe8, 0x45, 1, 0xf2, 6, 0, 1, 1, 0xf8}, int32(70), uint32(4), 7)
	f.Add(14, []byte{0xe8, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f}, int32(-1), uint32(0), 3)
	f.Fuzz(func(t *testing.T, minor int, table []byte, first int32, offset uint32, length int) {
		whole := PythonLine(minor, table, first, offset)
		cut := PythonLine(minor, table[:min(max(length, 0), len(table))], first, offset)
		if int32(whole) < 0 || cut != 0 && cut != whole {
			t.Fatalf("got line %d, and %d from the cut table", whole, cut)
		}
	})
}
