// Package display formats numbers for people to read, and makes text from traced programs safe to show.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable escapes the characters that a terminal would act on instead of showing.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Label makes a program's text printable, and short enough for a table.
func Label(s string) string { return Cut(Printable(s), 60) }

// Cut shortens s to at most width characters.
func Cut(s string, width int) string {
	runes := []rune(s)
	if len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return s
}

// Prefix returns the whole characters among the first n bytes of s, without copying them.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Count formats n with commas between groups of three digits.
func Count(n uint64) string {
	s := strconv.FormatUint(n, 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Counted puts a number before a noun, in the plural if need be.
func Counted(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Agreeing returns singular if n is 1, and otherwise plural.
func Agreeing(n uint64, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// Duration formats nanoseconds with three significant digits, or as whole seconds from 100 s on.
func Duration(ns int64) string {
	if ns < 0 && -ns > 0 {
		return "-" + Duration(-ns)
	}
	value, unit := float64(ns), "ns"
	for _, larger := range []string{"µs", "ms", "s"} {
		if value < 999.5 {
			break
		}
		value, unit = value/1000, larger
	}
	switch {
	case unit == "ns" || value >= 99.95:
		return fmt.Sprintf("%.0f %s", value, unit)
	case value >= 9.995:
		return fmt.Sprintf("%.1f %s", value, unit)
	}
	return fmt.Sprintf("%.2f %s", value, unit)
}

// Share formats part as a percentage of whole.
func Share(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}

// ShellWord quotes a path, so that it can be pasted into a shell.
func ShellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./+,:@"
	if strings.Trim(path, plain) == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// Bytes formats a size in binary units.
func Bytes(n int64) string {
	if n == 1 {
		return "1 byte"
	}
	value, unit := float64(n), "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// JSON takes valid JSON, and escapes the characters that a terminal would act on but that JSON encoders leave alone.
func JSON(text []byte) []byte {
	unsafe := func(r rune) bool { return r >= 0x7F && !unicode.IsGraphic(r) }
	if !bytes.ContainsFunc(text, unsafe) {
		return text
	}
	var safe []byte
	for _, r := range string(text) {
		if !unsafe(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}

// Quote returns s as a JSON string that is safe in a terminal and in a page's script.
func Quote(s string) []byte {
	quoted, _ := json.Marshal(s)
	return JSON(quoted)
}
