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
