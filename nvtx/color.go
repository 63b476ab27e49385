package nvtx

import (
	"fmt"
	"strconv"
	"strings"
)

// A Color is a colour without transparency. The zero Color means that no colour is set.
type Color struct{ argb uint32 }

// RGB returns the colour with these parts of red, green and blue.
func RGB(r, g, b uint8) Color { return Hex(uint32(r)<<16 | uint32(g)<<8 | uint32(b)) }

// Hex returns the colour 0xRRGGBB.
func Hex(rgb uint32) Color { return Color{0xFF000000 | rgb} }

// The presets have the values that CSS gives these names.
var (
	Black   = Hex(0x000000)
	Blue    = Hex(0x0000FF)
	Cyan    = Hex(0x00FFFF)
	Gray    = Hex(0x808080)
	Green   = Hex(0x008000)
	Magenta = Hex(0xFF00FF)
	Orange  = Hex(0xFFA500)
	Purple  = Hex(0x800080)
	Red     = Hex(0xFF0000)
	White   = Hex(0xFFFFFF)
	Yellow  = Hex(0xFFFF00)
)

var presets = map[string]Color{
	"black": Black, "blue": Blue, "cyan": Cyan, "gray": Gray, "grey": Gray, "green": Green, "magenta": Magenta,
	"orange": Orange, "purple": Purple, "red": Red, "white": White, "yellow": Yellow,
}

// ParseColor reads a preset's name, or six or three hex digits after an optional # or 0x.
// Case does not matter.
func ParseColor(text string) (Color, error) {
	s := strings.ToLower(strings.TrimSpace(text))
	if c, ok := presets[s]; ok {
		return c, nil
	}
	s = strings.TrimPrefix(strings.TrimPrefix(s, "#"), "0x")
	if len(s) == 3 {
		s = string([]byte{s[0], s[0], s[1], s[1], s[2], s[2]})
	}
	rgb, err := strconv.ParseUint(s, 16, 24)
	if err != nil || len(s) != 6 {
		return Color{}, fmt.Errorf("nvtx: %q is not a colour; write one as #76B900 or green", text)
	}
	return Hex(uint32(rgb)), nil
}

// String returns c as #RRGGBB, or "none".
func (c Color) String() string {
	if c == (Color{}) {
		return "none"
	}
	return fmt.Sprintf("#%06X", c.argb&0xFFFFFF)
}
