package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func TestBudgetSwitchesOnlyTheProcessThatOverspendsAndWarnsOnce(t *testing.T) {
	var switches, warnings []string
	s := eventtest.New()
	s.Sink = NewBudget(1, Controls{
		MidStep: func(uint32) bool { return false },
		SetGPU:  func(process uint32, on bool) { switches = append(switches, fmt.Sprint(process, on)) },
		Warn:    func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) },
	}).Handle
	s.StartProcess()
	s.Process = 2
	s.StartProcess()
	for range 10_000 {
		s.Call(event.OpKernel, nil)
	}
	for range 4 {
		s.Sleep(150 * time.Millisecond)
		for s.Process = 1; s.Process <= 3; s.Process++ { // the third has not started
			s.Flush()
		}
	}
	if !slices.Equal(switches, []string{"2 false"}) || len(warnings) != 1 || !strings.Contains(warnings[0], "--max-overhead 1 cannot be met") {
		t.Errorf("the switches are %q, and the warnings %q", switches, warnings)
	}
}
