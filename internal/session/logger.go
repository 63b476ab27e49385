package session

import (
	"fmt"
	"io"
	"sync"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// A logger says each thing once.
type logger struct {
	mu   sync.Mutex
	out  io.Writer
	said stats.Warnings
}

func newLogger(out io.Writer) *logger { return &logger{out: out} }

func (l *logger) warn(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if warning, ok := l.said.Add(fmt.Sprintf(format, args...)); ok {
		fmt.Fprintf(l.out, "gpuspan: %s\n", display.Printable(warning))
	}
}

// say writes a result, which is never left out as a warning may be.
func (l *logger) say(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(l.out, "gpuspan: %s\n", display.Printable(fmt.Sprintf(format, args...)))
}
