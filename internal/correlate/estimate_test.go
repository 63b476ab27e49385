package correlate

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/sampling"
)

// estimateOf plays words. A word is a number of launches 10 µs apart, a time, or a switch: off and on for the
// budget's, pause and resume for the user's. gN is N graphs of ten nodes. Records come two words late.
func estimateOf(words string) model.Estimate {
	c := New(Config{}, sampling.Sampler{}, func(*model.Trace) model.Receipt { return model.Receipt{} }, func(text string) { panic(text) })
	s, capturing := eventtest.New(), true
	s.Sink, s.Tick = c.Handle, 0
	s.StartJob(1)
	s.StartProcess()
	due := make([][]event.Event, 2)
	for word := range strings.FieldsSeq(words + " 1ns 1ns") {
		var work []event.Event
		count, graphs := strings.CutPrefix(word, "g")
		n, notNumber := strconv.Atoi(count)
		idle, notTime := time.ParseDuration(word)
		s.Sleep(idle)
		if notNumber != nil && notTime != nil {
			capturing = word == "on" || word == "resume"
			s.Emit(&event.Switch{GPU: word[0] == 'o', On: capturing})
		}
		op, nodes := event.OpKernel, 1
		if graphs {
			op, nodes = event.OpGraph, 10
		}
		for range n {
			s.Sleep(10 * time.Microsecond)
			if !capturing {
				s.Correlation++
				continue
			}
			s.Call(op, nil)
			for range nodes {
				work = append(work, &event.Work{Start: s.Now, End: s.Now + 7, Correlation: s.Correlation, Op: event.OpKernel})
			}
		}
		s.Emit(due[0]...)
		due = append(due[1:], work)
	}
	s.Emit(&event.ProcessEnd{})
	return c.Command().Estimate
}

func TestEstimateCountsTheCallsBetweenCapturePeriods(t *testing.T) {
	for _, c := range []struct {
		name, words string
		want        uint64
	}{
		{"steady", "10 off 90 on 10 off 90 on 10", 210},
		{"idle in capture periods", "10 5s 10 off 900 on 1 5s 9 off 900 on 10", 1840},
		{"idle between them", "10 off 5s on 10", 20},
		{"an empty period", "10 off 90 on 1s off 90 on 10", 200},
		{"launches, then graphs", "10 off 90 on g10 off g90 on g1", 1110},
		{"the end goes by the latest rate", "10 1s 10 off 100 on 10 off 200", 330},
		{"or by the only period's", "10 off 90", 100},
		{"a pause is left out", "10 off 90 on 10 pause 500 resume 10", 120},
	} {
		got := estimateOf(c.words)
		if got.Ops != c.want || got.Time != 7*int64(c.want) {
			t.Errorf("%s: got %+v, want %d operations", c.name, got, c.want)
		}
	}
}
