package stats

import (
	"slices"
	"testing"
)

func TestOnlyInstancesWithDifferentTimesGetRowsOfTheirOwn(t *testing.T) {
	for _, detailed := range []bool{false, true} {
		tables := Tables{Detailed: detailed}
		for _, k := range []struct {
			short, full string
			calls       int
			ns          int64
		}{
			{"gather", "void gather<32>(float*)", 50, 1600},
			{"gather", "void gather<1>(float*)", 50, 200},
			{"gather", "void gather<2>(float*)", 1, 300},
			{"alike", "void alike<1>()", 50, 500},
			{"alike", "void alike<2>()", 50, 520},
			{"add (elementwise)", "void elementwise<add<float> >()", 50, 400},
			{"add (elementwise)", "void elementwise<add<half> >()", 50, 100},
			{"tiny", "void tiny<1>()", 50, 1},
			{"tiny", "void tiny<2>()", 50, 4},
		} {
			l := launch(0, k.short, k.ns)
			l.Work[0].Kernel.Full = k.full
			for range k.calls {
				tables.Add(window(nil, l))
			}
		}
		var got []string
		for _, row := range tables.Kernels() {
			got = append(got, row.Name+"/"+row.Kernel)
		}
		if !slices.Equal(got, []string{"gather<32>/gather", "alike/", "add (elementwise)/", "gather<1>/gather", "gather/", "tiny/"}) {
			t.Errorf("got %q", got)
		}
	}
}
