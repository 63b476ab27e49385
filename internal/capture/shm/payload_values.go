package shm

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
)

// value appends one number or string as JSON.
func (d *payloadDecoder) value(t *dataType, data []byte) {
	if t.form == character || t.form == registered {
		text := d.text(t, data)
		if len(text) > maxFieldText {
			text = strings.ToValidUTF8(text[:maxFieldText], "") + "…"
			d.truncated = true
		}
		d.json = appendJSONString(d.json, text)
		return
	}
	bits, unused := littleEndian(data), 64-8*len(data)
	switch name := enumName(t.values, bits, unused); {
	case name != "":
		d.json = appendJSONString(d.json, name)
	case t.form == signed:
		d.json = strconv.AppendInt(d.json, int64(bits)<<unused>>unused, 10)
	case t.form == unsigned:
		d.json = strconv.AppendUint(d.json, bits, 10)
	case t.form == address:
		d.json = append(strconv.AppendUint(append(d.json, `"0x`...), bits, 16), '"')
	case t.form == bfloat:
		d.json = appendJSONFloat(d.json, float64(math.Float32frombits(uint32(bits)<<16)), 32)
	case t.size == 2:
		d.json = appendJSONFloat(d.json, halfFloat(uint16(bits)), 32)
	case t.size == 4:
		d.json = appendJSONFloat(d.json, float64(math.Float32frombits(uint32(bits))), 32)
	default:
		d.json = appendJSONFloat(d.json, math.Float64frombits(bits), 64)
	}
}

// text returns a registered string, or the zero-terminated UTF-8, UTF-16 or UTF-32 string in data.
func (d *payloadDecoder) text(t *dataType, data []byte) string {
	if t.form == registered {
		registered := d.texts.fromTable(uint32(littleEndian(data)))
		d.truncated = d.truncated || registered.cut
		return registered.text
	}
	n := 0
	for n < len(data) && littleEndian(data[n:][:t.size]) != 0 {
		n += t.size
	}
	if t.size == 1 {
		return d.texts.fromBytes(data[:n])
	}
	var units []uint16
	for i := 0; i < n; i += t.size {
		unit := littleEndian(data[i:][:t.size])
		if t.size == 2 {
			units = append(units, uint16(unit))
		} else {
			units = utf16.AppendRune(units, rune(unit))
		}
	}
	return string(utf16.Decode(units))
}

// enumName returns the name of an enumeration's value, or the names of its flags joined by "|". It
// returns "" if some bits have no name. unused is the number of high bits that the type lacks.
func enumName(values []member, value uint64, unused int) string {
	var names []string
	rest := value
	for _, v := range values {
		bits := v.detail << unused >> unused
		if bits == value {
			return v.name
		}
		if v.flags != 0 && bits != 0 && value&bits == bits {
			names, rest = append(names, v.name), rest&^bits
		}
	}
	if rest != 0 {
		return ""
	}
	return strings.Join(names, "|")
}

func littleEndian(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

// halfFloat reads IEEE 754's binary16.
func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1F), float64(bits&0x3FF)
	value := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent == 0x1F && fraction == 0:
		value = math.Inf(1)
	case exponent == 0x1F:
		value = math.NaN()
	}
	return math.Copysign(value, -float64(bits>>15)+0.5)
}

// appendJSONFloat always writes a point or an exponent, so that the value is not taken for an integer.
func appendJSONFloat(b []byte, f float64, bits int) []byte {
	text := strconv.FormatFloat(f, 'g', -1, bits)
	switch {
	case math.IsInf(f, 0) || math.IsNaN(f):
		text = `"` + text + `"`
	case !strings.ContainsAny(text, ".e"):
		text += ".0"
	}
	return append(b, text...)
}

func appendJSONString(b []byte, s string) []byte {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return append(append(append(b, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(s)
	return append(b, quoted...)
}
