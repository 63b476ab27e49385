package nvtx

import (
	"math"

	client "github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// An Option adds an attribute to a range or a mark. The zero Option adds nothing.
type Option struct {
	kind  optionKind
	value uint64
}

// An optionKind says what an Option's value is. The first three kinds have the numbers of NVTX's payload types.
type optionKind uint8

const (
	unsignedPayload optionKind = iota + 1
	signedPayload
	floatPayload
	colorOption
	categoryOption
)

// WithColor sets the colour. The zero Color sets none.
func WithColor(c Color) Option { return Option{colorOption, uint64(c.argb)} }

// WithCategory sets the category, which [NameCategory] can name. 0 is none.
func WithCategory(category uint32) Option { return Option{categoryOption, uint64(category)} }

// WithPayload attaches a number. The tool gets it widened to 64 bits, as a signed, unsigned or floating-point value.
func WithPayload[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64](value T) Option {
	var zero, one T = 0, 1
	switch {
	case one/2 != zero:
		return Option{floatPayload, math.Float64bits(float64(value))}
	case zero-one < zero:
		return Option{signedPayload, uint64(int64(value))}
	}
	return Option{unsignedPayload, uint64(value)}
}

func (o *Option) apply(e *client.Event) {
	switch o.kind {
	case unsignedPayload, signedPayload, floatPayload:
		e.PayloadType, e.Payload = uint32(o.kind), o.value
	case colorOption:
		const argb = 1 // NVTX's only type of colour
		e.ColorType, e.Color = min(uint32(o.value), argb), uint32(o.value)
	case categoryOption:
		e.Category = uint32(o.value)
	}
}
