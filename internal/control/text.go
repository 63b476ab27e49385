package control

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
)

// Headline says which job s is of, and whether it is being traced.
func (s *Status) Headline() string {
	state := "tracing"
	if s.Paused {
		state = "paused"
	}
	return fmt.Sprintf("job %d: %s, running for %s, %s", s.PID, display.Label(s.Program), display.Duration(s.Age), state)
}

// String returns s as lines for a terminal.
func (s *Status) String() string {
	var b strings.Builder
	line := func(depth int, format string, args ...any) {
		fmt.Fprintln(&b, strings.Repeat("  ", depth)+display.Printable(fmt.Sprintf(format, args...)))
	}
	line(0, "%s", s.Headline())
	line(1, "%s so far, %s lost.", display.Counted(s.Events, "event"), display.Count(s.Lost))
	if s.Collector != "" {
		line(1, "Sent %s to %s; %s wait on disk.", display.Counted(s.Spans, "span"), s.Collector, display.Count(s.Spooled))
	}
	if s.Recording != "" {
		line(1, "Recording to %s.", s.Recording)
	}
	for _, p := range s.Processes {
		line(1, "%s%s", p.Name, captured(&p))
		for _, t := range p.Threads {
			line(2, "thread %d %s", t.ID, display.Label(t.Name))
			for _, r := range t.Ranges {
				line(3, "in %s for %s", display.Label(r.Name), display.Duration(r.Age))
			}
			if t.Open > len(t.Ranges) {
				line(3, "and in %s more", display.Count(uint64(t.Open-len(t.Ranges))))
			}
			if t.Call != nil {
				line(3, "in a call for %s: %s", display.Duration(t.Call.Age), t.Call.Name)
			}
			for _, l := range t.Launches {
				where := ""
				if l.Range != "" {
					where = " in " + display.Label(l.Range)
				}
				line(3, "not seen to finish: %s, launched %s ago%s", display.Label(l.Name), display.Duration(l.Age), where)
			}
			if t.Unfinished > len(t.Launches) {
				line(3, "and %s launched after those", display.Count(uint64(t.Unfinished-len(t.Launches))))
			}
		}
	}
	return b.String()
}

func captured(p *ProcessStatus) string {
	switch {
	case p.Paused:
		return ", paused"
	case p.UsesGPU && !p.GPU:
		return ", without GPU work for now"
	}
	return ""
}
