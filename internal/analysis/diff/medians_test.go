package diff

import (
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestKernelThatIsSlowerInANewShapeFails(t *testing.T) {
	run := func(grid uint32, ns int64) *Side {
		a, names := newSide("app"), &model.KernelNames{Short: "k", Full: "k"}
		for i := range 110 {
			shape, time := event.Kernel{Grid: [3]uint32{grid}}, ns
			if i < 10 {
				shape, time = event.Kernel{}, 100_000
			}
			a.tables.VariantOf(&model.Work{Op: event.OpKernel, Kernel: &model.Kernel{Kernel: shape, KernelNames: names}}).Add(time)
		}
		return a
	}
	failed := Compare(run(1, 100_000), run(2, 500_000), 10).failed()
	if len(failed) != 1 || failed[0].Percent != 363.6 {
		t.Errorf("got %+v", failed)
	}
	failed = Compare(run(1, 100_000), run(2, 101_000), 1).failed()
	if len(failed) > 0 {
		t.Errorf("got %+v", failed)
	}
}
