package correlate

import (
	"errors"
	"fmt"
	"path"
	"time"
)

// DefaultMaxTraceDuration is the default of [Config.MaxTraceDuration].
const DefaultMaxTraceDuration = 5 * time.Second

// Config holds the choices that shape traces. Zero values mean defaults.
type Config struct {
	// A range that is open for longer than MaxTraceDuration becomes a container: its children are traces
	// of their own.
	MaxTraceDuration time.Duration
	// MaxTraceSpans bounds a window, and what joins the trace of the run's caller.
	// A negative value means no limit.
	MaxTraceSpans int
	Filter        Filter
	// HelperThreads are patterns, as for [path.Match], for the names of further threads that work
	// for another thread, as PyTorch's autograd threads do.
	HelperThreads []string
	// HangAfter is how long a process may make no progress. By default it is as the run's [job.Start] says.
	HangAfter time.Duration
}

// Check returns an error if c cannot be used.
func (c Config) Check() error {
	if c.MaxTraceDuration < 0 {
		return errors.New("the longest trace duration must be positive, such as 5s")
	}
	if c.HangAfter < 0 {
		return errors.New("the time after which a process hangs must be positive, such as 2m")
	}
	for _, pattern := range c.HelperThreads {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the helper thread pattern %q is malformed; use * for any text", pattern)
		}
	}
	return nil
}
