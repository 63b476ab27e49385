package display

import (
	"fmt"
	"strconv"
	"strings"
)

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
