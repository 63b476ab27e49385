package stats

import (
	"testing"

	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
)

func newProcess(start *job.Start, epoch int64) *model.Process {
	return &model.Process{Job: start, Epoch: &epoch}
}

// run reports work that starts as soon as it is launched.
func run(all *Devices, p *model.Process, start, end int64) *Device {
	return all.AddWork(p, &model.Launch{Call: model.Call{Time: start}}, &model.Work{Start: start, End: end})
}

func TestWorkThatOverlapsIsBusyTimeOnce(t *testing.T) {
	var all Devices
	start := new(job.Start)
	a, b := newProcess(start, 0), newProcess(start, 0)
	run(&all, a, 500, 600)
	run(&all, b, 100, 300)
	d := run(&all, a, 200, 400)
	if len(all.Sorted()) != 1 || d.Busy() != 400 || d.Span() != 500 {
		t.Errorf("busy for %d of %d", d.Busy(), d.Span())
	}
}

func TestPausesAndHolesAreNotIdleTime(t *testing.T) {
	const epoch = 1_000_000
	for name, interrupt := range map[string]func(*Devices, *model.Process){
		"pause": func(all *Devices, p *model.Process) { all.Switched(p, 900, true) },
		"hole":  func(all *Devices, p *model.Process) { all.Interrupted(p, epoch+250) },
	} {
		var all Devices
		p := newProcess(new(job.Start), epoch)
		run(&all, p, 100, 200)
		interrupt(&all, p)
		run(&all, p, 1000, 1100)
		d := run(&all, p, 1150, 1200)
		if d.Busy() != 250 || d.Span() != 300 {
			t.Errorf("after a %s, busy for %d of %d", name, d.Busy(), d.Span())
		}
	}
}

func TestAStepOfTheCalendarChangesNoDuration(t *testing.T) {
	var all Devices
	p := newProcess(new(job.Start), 1e9)
	run(&all, p, 100, 200)
	*p.Epoch -= 5e8
	d := run(&all, p, 300, 400)
	if d.Busy() != 200 || d.Span() != 300 {
		t.Errorf("busy for %d of %d", d.Busy(), d.Span())
	}
}
