package otlp

import "math"

// Unlimited is the value of a limit that is not set.
const Unlimited = math.MaxInt

// Limits are the most that a span may hold.
type Limits struct {
	Attributes, Events, Links int
	EventAttributes           int
	ValueLength               int // of a string attribute, in characters
}

// ReadLimits returns the limits that the OTEL_*_LIMIT variables set, or nil if they set none.
// The specification's defaults of 128 do not apply, since they would drop marks although the user asked for no limit.
func ReadLimits(warn func(error)) *Limits {
	limited := false
	read := func(names ...string) int {
		n, found := environment{traces, warn}.number(names, "give a whole number, such as 128")
		if !found {
			return Unlimited
		}
		limited = true
		return n
	}
	l := &Limits{
		Attributes:      read("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT"),
		Events:          read("OTEL_SPAN_EVENT_COUNT_LIMIT"),
		Links:           read("OTEL_SPAN_LINK_COUNT_LIMIT"),
		EventAttributes: read("OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_COUNT_LIMIT"),
		ValueLength:     read("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
	}
	if !limited {
		return nil
	}
	return l
}
