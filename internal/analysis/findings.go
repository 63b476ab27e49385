package analysis

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Finding is something that looks wrong. Its sentences are safe to print.
type Finding struct {
	Kind     string `json:"kind"`
	Title    string `json:"title"`
	Stake    int64  `json:"stake_ns"`              // an estimate of the time that mending it could save in the whole run
	PerStep  int64  `json:"per_step_ns,omitempty"` // the same for one steady step; 0 if it is not about a loop
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`

	// These say where to look: at a place that shows the problem well.
	Process string  `json:"process"`
	Rank    *int    `json:"rank,omitempty"`
	Step    *uint64 `json:"step,omitempty"` // as in [model.Stretch.Index]
	At      int64   `json:"at_ns"`          // since the earliest run began
	Range   string  `json:"range,omitempty"`

	// Of is the process that Process names.
	Of *model.Process `json:"-"`
}

// Cost words the time at stake, as in "5.30 ms a step, 514 ms in all".
func (f Finding) Cost() string {
	if f.PerStep == 0 {
		return display.Duration(f.Stake) + " in all"
	}
	return fmt.Sprintf("%s a step, %s in all", display.Duration(f.PerStep), display.Duration(f.Stake))
}

// Where words the place to look at, as in `step 25 of rank 1, 16.2 s into the run, in "load"`.
func (f Finding) Where() string {
	parts := []string{display.Printable(f.Process), display.Duration(f.At) + " into the run"}
	if f.Step != nil {
		parts[0] = fmt.Sprintf("step %d of %s", *f.Step, parts[0])
	}
	if f.Range != "" {
		parts = append(parts, "in "+quoted(f.Range))
	}
	return strings.Join(parts, ", ")
}

func quoted(name string) string { return `"` + display.Label(name) + `"` }
