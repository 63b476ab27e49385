package spans

import (
	"math"
	"slices"
	"strconv"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/naming"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// shared adds what the program said of n or, if that is a fold, of all its members.
func (b *Builder) shared(a exporter.Attributes, n *shape.Node, endFields string) exporter.Attributes {
	from := n.Annotation()
	switch {
	case n.Fold.Annotations:
		return optional(a, "nvtx.domain", from.Domain)
	case n.Fold.Messages:
		return b.annotation(a, from.Message, from, endFields)
	}
	return b.annotation(a, n.Name, from, endFields)
}

// annotation adds what the program said of a range or mark with the given name.
func (b *Builder) annotation(a exporter.Attributes, name string, from *event.Annotation, endFields string) exporter.Attributes {
	if from.Message != name && from.Message != "" {
		a = details(a.String("nvtx.message", from.Message), from.Message)
	}
	a = optional(a, "nvtx.domain", from.Domain)
	if from.Category != 0 {
		name := b.trace.Process.CategoryName(from)
		if name != "" {
			a = a.String("nvtx.category", name)
		} else {
			a = a.Int("nvtx.category", int64(from.Category))
		}
	}
	if from.HasColor {
		color := [7]byte{'#'}
		for i := range 6 {
			color[6-i] = "0123456789ABCDEF"[from.Color>>(4*i)&0xF]
		}
		a = a.String("nvtx.color", string(color[:]))
	}
	a = b.payloads(a, from, endFields)
	return flag(a, "gpuspan.truncated", from.Truncated)
}

// unsigned adds an unsigned number, which may be too large for OTLP's signed integers.
func unsigned(a exporter.Attributes, key string, value uint64) exporter.Attributes {
	if value > math.MaxInt64 {
		return a.String(key, strconv.FormatUint(value, 10))
	}
	return a.Int(key, int64(value))
}

// details adds the ids and shapes in a message. One that repeats a name is numbered, from 2.
func details(a exporter.Attributes, message string) exporter.Attributes {
	var room [8]string
	names := room[:0]
	var taken keys // nil until a name is repeated, which is rare
	for d := range naming.Details(message) {
		name := d.Key
		if taken == nil && (len(names) == len(room) || slices.Contains(names, name)) {
			taken = keys{}
			for _, earlier := range names {
				taken.claim(earlier)
			}
		}
		if taken == nil {
			names = append(names, name)
		} else {
			name = taken.claim(name)
		}
		key := d.Framework + "." + name
		if n, err := strconv.ParseUint(d.Value, 10, 63); err == nil {
			a = a.Int(key, int64(n))
		} else {
			a = a.String(key, d.Value)
		}
	}
	return a
}
