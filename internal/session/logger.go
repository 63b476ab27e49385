package session

import (
	"fmt"
	"io"
	"sync"

	"github.com/gpuspan/gpuspan/internal/display"
)

// A logger says each thing once.
type logger struct {
	mu   sync.Mutex
	out  io.Writer
	said map[string]bool
}

func newLogger(out io.Writer) *logger { return &logger{out: out, said: map[string]bool{}} }

func (l *logger) warn(format string, args ...any) {
	const maxWarnings = 50
	text := fmt.Sprintf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.said) >= maxWarnings && !l.said[text] {
		text = "further warnings are not shown"
	}
	if !l.said[text] {
		l.said[text] = true
		fmt.Fprintf(l.out, "gpuspan: %s\n", display.Printable(text))
	}
}

// say writes a result, which is never left out as a warning may be.
func (l *logger) say(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(l.out, "gpuspan: %s\n", display.Printable(fmt.Sprintf(format, args...)))
}
