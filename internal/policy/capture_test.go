package policy

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestTimeWithoutCaptureIsCountedByItsReason(t *testing.T) {
	var c Capture
	c.Switch(&event.Switch{GPU: true}, 100)
	c.Switch(&event.Switch{GPU: true, On: true}, 101)
	c.Switch(&event.Switch{GPU: true}, 200)
	c.StoppedForMemory()
	c.Switch(&event.Switch{GPU: true, On: true}, 210)
	if !c.Switch(&event.Switch{}, 300) || c.Switch(&event.Switch{GPU: true}, 310) {
		t.Error("a pause must turn capture off, and CUPTI's following it must change nothing")
	}
	var estimate model.Estimate
	c.Finish(400, &estimate)
	total, paused := c.OffTime()
	if total != 111 || paused != 100 || estimate.Skipped != 1 {
		t.Errorf("it was off for %d ns: %d paused, and %d for the budget", total, paused, estimate.Skipped)
	}
}

func TestCapturePeriodLastsUntilAWholeRangeEndsOrThreeCouldHave(t *testing.T) {
	var c Capture
	c.RangeEnded(&model.Range{End: 100})
	c.Switch(&event.Switch{GPU: true}, 100)
	c.Switch(&event.Switch{GPU: true, On: true}, 1000)
	c.RangeEnded(&model.Range{Start: 950, End: 1050, Untraced: true})
	if c.mayEnd(1050, 1100) || !c.mayEnd(1100, 1300) {
		t.Error("after part of a step, it must wait, but not for three steps")
	}
	c.RangeEnded(&model.Range{Start: 1050, End: 1150})
	if !c.mayEnd(1100, 1150) {
		t.Error("it still waits after a whole step")
	}
}
