// Package sampling follows OTEL_TRACES_SAMPLER. It decides as the SDK does, without importing
// it, because package nvtx must decide too and may depend only on the API.
package sampling

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A Sampler decides which traces are wanted. The zero value is parentbased_always_on.
type Sampler struct {
	ignoresParent bool
	shed          uint64 // how many of 1<<63 trace ids are not wanted
}

// FromEnvironment returns a usable Sampler even with an error, which says what it ignored.
func FromEnvironment() (Sampler, error) {
	text := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER")))
	name, parentBased := strings.CutPrefix(text, "parentbased_")
	s := Sampler{ignoresParent: !parentBased && text != ""}
	switch {
	case text == "" || name == "always_on":
	case name == "always_off":
		s.shed = 1 << 63
	case name == "traceidratio":
		arg := strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER_ARG"))
		ratio, err := strconv.ParseFloat(arg, 64)
		if err == nil && ratio >= 0 && ratio <= 1 {
			s.shed = 1<<63 - uint64(ratio*(1<<63))
		} else if arg != "" {
			return s, fmt.Errorf("ignoring OTEL_TRACES_SAMPLER_ARG=%.80q: give a number from 0 to 1", arg)
		}
	default:
		return Sampler{}, fmt.Errorf("ignoring OTEL_TRACES_SAMPLER=%.80q: use always_on, always_off or traceidratio, with or without parentbased_", text)
	}
	return s, nil
}

// Root decides about a span with no parent. The zero id is wanted unless no trace is.
func (s Sampler) Root(trace [16]byte) bool {
	return binary.BigEndian.Uint64(trace[8:])>>1 < 1<<63-s.shed
}

// Child decides about a span with a parent.
func (s Sampler) Child(trace [16]byte, parentSampled bool) bool {
	if s.ignoresParent {
		return s.Root(trace)
	}
	return parentSampled
}
