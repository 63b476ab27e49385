package symbols

import "math"

// PythonLine returns the line of an instruction in a code object of Python 3.minor, or 0 if the
// instruction has none. The offset is in 16-bit code units. The table is the object's co_linetable,
// and may be cut or damaged.
func PythonLine(minor int, table []byte, firstLine int32, offset uint32) uint32 {
	find := locationLine
	if minor <= 10 {
		find = pairLine
	}
	line := find(table, int64(firstLine), int64(offset))
	if line < 0 || line > math.MaxInt32 {
		return 0
	}
	return uint32(line)
}

// pairLine reads the table of 3.10. Each entry is a length in bytes of code, and a signed change of the line.
func pairLine(table []byte, line, offset int64) int64 {
	const noLine = -128
	for offset *= 2; len(table) >= 2; table = table[2:] {
		change := int8(table[1])
		if change != noLine {
			line += int64(change)
		}
		offset -= int64(table[0])
		if offset < 0 && change == noLine {
			return 0
		}
		if offset < 0 {
			return line
		}
	}
	return 0
}

// The forms of an entry in the table of 3.11 and later. The forms below these stay on their line.
const (
	formSameLine  = 10 // this form and the next two add 0, 1 or 2 to the line
	formNoColumns = 13 // this form and the next begin with the change of the line
	formLong      = 14
	formNoLine    = 15
)

// locationLine reads the table of 3.11 and later. Only the first byte of an entry has its top bit set.
// That byte has the entry's form in the next four bits, and its length in code units, less one, in the last three.
func locationLine(table []byte, line, offset int64) int64 {
	for i, first := range table {
		if first&0x80 == 0 {
			continue
		}
		form := first >> 3 & 0xf
		switch {
		case form == formNoColumns || form == formLong:
			change, ok := signedVarint(table[i+1:])
			if !ok {
				return 0
			}
			line += change
		case form >= formSameLine && form < formNoColumns:
			line += int64(form - formSameLine)
		}
		offset -= int64(first&7) + 1
		if offset < 0 && form == formNoLine {
			return 0
		}
		if offset < 0 {
			return line
		}
	}
	return 0
}

// signedVarint reads a number that has six bits in each byte, the lowest first. The seventh bit says
// that another byte follows. The number's lowest bit is its sign.
func signedVarint(b []byte) (n int64, ok bool) {
	const maxBytes = 6
	for i, part := range b[:min(len(b), maxBytes)] {
		n |= int64(part&63) << (6 * i)
		if part&64 != 0 {
			continue
		}
		if n&1 != 0 {
			return -(n >> 1), true
		}
		return n >> 1, true
	}
	return 0, false
}
