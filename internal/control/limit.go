package control

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
)

// A Limit says when a resume ends by itself. A field that is 0 does not limit it.
type Limit struct {
	For   time.Duration `json:"for_ns,omitempty"`
	Steps uint64        `json:"steps,omitempty"`
}

// With returns c with a limit. The limit is part of the command's text, so an agent that knows no limits
// refuses the whole command, and does not resume for ever.
func (c Command) With(l Limit) Command {
	if l.For > 0 {
		c += Command(" --for " + l.For.String())
	}
	if l.Steps > 0 {
		c += Command(" --steps " + strconv.FormatUint(l.Steps, 10))
	}
	return c
}

// Parse divides c into one of the plain commands and its limit. It refuses a command with any part that it does not know.
func (c Command) Parse() (Command, Limit, error) {
	var l Limit
	words := strings.Split(string(c), " ")
	for i := 1; i+1 < len(words); i += 2 {
		// A bad value shows below, where the command is put together again.
		switch words[i] {
		case "--for":
			l.For, _ = time.ParseDuration(words[i+1])
		case "--steps":
			l.Steps, _ = strconv.ParseUint(words[i+1], 10, 64)
		}
	}
	if c != Report && c != Pause && c != Dump && c != Resume.With(l) {
		return "", Limit{}, fmt.Errorf("it does not know the command %q; use the gpuspan that started it", c)
	}
	return Command(words[0]), l, nil
}

// A LimitStatus is what is left of a [Limit].
type LimitStatus struct {
	Limit
	// Left is the time until the pause. Without For, that is if no further step comes.
	Left      int64  `json:"left_ns"`
	StepsLeft uint64 `json:"steps_left"`         // of the process that lacks the most
	Requests  bool   `json:"requests,omitempty"` // requests are being counted in place of steps
	Waiting   bool   `json:"waiting,omitempty"`  // the time has not begun, because capture is not on in every process
}

// String returns words that follow "tracing".
func (l *LimitStatus) String() string {
	noun := "more step"
	if l.Requests {
		noun = "more request"
	}
	steps, left := display.Counted(l.StepsLeft, noun), display.Duration(l.Left)
	if l.StepsLeft == 0 {
		steps = "the steps of its other processes"
	}
	var text string
	switch {
	case l.Steps == 0:
		text = fmt.Sprintf("for %s more", left)
	case l.For == 0:
		text = fmt.Sprintf("for %s, or %s if none comes", steps, left)
	default:
		text = fmt.Sprintf("for %s, or at most %s", steps, left)
	}
	if l.Waiting {
		text += ", from when capture is on"
	}
	return text
}
