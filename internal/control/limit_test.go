package control

import (
	"strings"
	"testing"
	"time"
)

func TestLimitTravelsInTheCommandsText(t *testing.T) {
	for _, want := range []Limit{{}, {For: 1500 * time.Microsecond}, {Steps: 7}, {For: time.Hour, Steps: 1}} {
		sent := Resume.With(want)
		command, got, err := sent.Parse()
		if command != Resume || got != want || err != nil {
			t.Errorf("%q gave %q, %+v, %v", sent, command, got, err)
		}
		// An agent without limits compares the whole text with its three commands.
		if (sent == Resume) != (want == Limit{}) {
			t.Errorf("%+v is sent as %q", want, sent)
		}
	}
}

func TestCommandWithAnUnknownPartIsRefusedWhole(t *testing.T) {
	for _, c := range []Command{"", "restart", "dump --for 1s", "pause --for 1s", "resume --for", "resume --for soon", "resume --for -1s", "resume --steps 0", "resume --for 1s --until 5"} {
		_, _, err := c.Parse()
		if err == nil {
			t.Errorf("%q was accepted", c)
		}
	}
}

func TestHeadlineSaysWhatIsLeftOfALimit(t *testing.T) {
	const second = int64(time.Second)
	for want, status := range map[string]Status{
		"tracing for 2.00 s more":                          {Limit: &LimitStatus{Limit: Limit{For: time.Minute}, Left: 2 * second}},
		"for 60.0 s more, from when capture is on":         {Limit: &LimitStatus{Limit: Limit{For: time.Minute}, Left: 60 * second, Waiting: true}},
		"tracing for 1 more step, or 120 s if none comes":  {Limit: &LimitStatus{Limit: Limit{Steps: 5}, Left: 120 * second, StepsLeft: 1}},
		"tracing for 3 more requests, or at most 2.00 s":   {Limit: &LimitStatus{Limit: Limit{time.Minute, 5}, Left: 2 * second, StepsLeft: 3, Requests: true}},
		"steps of its other processes, or at most 2.00 s":  {Limit: &LimitStatus{Limit: Limit{time.Minute, 5}, Left: 2 * second}},
		"running for 0 ns, paused again after 23 requests": {Paused: true, LimitEnded: "after 23 requests"},
	} {
		if !strings.HasSuffix(status.Headline(), want) {
			t.Errorf("got %q, want %q", status.Headline(), want)
		}
	}
}
