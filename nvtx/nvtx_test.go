package nvtx

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
)

func TestZeroValuesAreHarmless(t *testing.T) {
	var (
		r *Range
		m *Message
		d Domain
	)
	r.End()
	new(Range).End()
	m.Mark()
	new(Message).Push(Option{})
	d.Pop()
	RangeEnd(RangeID{})
	ctx, r := Start(t.Context(), "untraced")
	if ctx != t.Context() || r != nil || m.RangeStart() != (RangeID{}) {
		t.Error("a range was made with no tool")
	}
}

func TestLongTraceStateLosesWholeEntriesLongOnesFirst(t *testing.T) {
	var short []string
	for i := range 6 {
		short = append(short, fmt.Sprintf("k%d=%0100d", i, 0))
	}
	long := "long=" + strings.Repeat("x", 200)
	for given, want := range map[string]string{
		long: long,
		long + "," + strings.Join(short[:4], ","): strings.Join(short[:4], ","),
		strings.Join(short, ","):                  strings.Join(short[:4], ","),
	} {
		state, err := trace.ParseTraceState(given)
		if err != nil {
			t.Fatal(err)
		}
		got := fitState(state)
		if got != want {
			t.Errorf("%q gave %q", given, got)
		}
	}
}

func TestNoToolNoAllocation(t *testing.T) {
	n := testing.AllocsPerRun(100, func() {
		RangeEnd(RangeStart("a", WithColor(Red), WithPayload(1)))
		_, r := Start(t.Context(), "b")
		r.End()
	})
	if n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestPayloadsKeepTheirKind(t *testing.T) {
	for got, want := range map[Option]Option{
		WithPayload(int8(-1)):               {signedPayload, math.MaxUint64},
		WithPayload(time.Microsecond):       {signedPayload, 1000},
		WithPayload(uint64(math.MaxUint64)): {unsignedPayload, math.MaxUint64},
		WithPayload(float32(0.5)):           {floatPayload, math.Float64bits(0.5)},
	} {
		if got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestColoursAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"#76B900": "#76B900", "76b900": "#76B900", "  0X76B900\n": "#76B900", "#f80": "#FF8800", "Red": "#FF0000", "grey": "#808080", "black": "#000000",
		"": "none", "#12345": "none", "#12345678": "none", "+12345": "none", "reddish": "none",
	} {
		if c, err := ParseColor(text); c.String() != want || (err != nil) != (want == "none") {
			t.Errorf("%q gave %v, %v", text, c, err)
		}
	}
	if RGB(0x76, 0xB9, 0) != Hex(0x76B900) {
		t.Error("RGB and Hex disagree")
	}
}
