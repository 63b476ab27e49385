package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gpuspan/gpuspan/internal/model"
)

func only(v *Variant) func(*Variant) bool { return func(other *Variant) bool { return other == v } }

func TestFitKeepsTheLargeVariantsAmongManySmallOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gemm, add := new(Variant), new(Variant)
	var f Fit
	for range 3 * maxColumns {
		a, b := 0.5*random.Float64(), 0.4*random.Float64()
		use := model.Use{TensorActive: 0.9*a + 0.01*random.NormFloat64(), DRAMThroughput: 0.2*a + 0.85*b + 0.5*0.05}
		f.Add(use, []Part{{gemm, a}, {add, b}, {new(Variant), 0.05}})
	}
	s := f.Solve()
	for v, want := range map[*Variant]model.Use{gemm: {TensorActive: 0.9, DRAMThroughput: 0.2}, add: {DRAMThroughput: 0.85}} {
		got, known := s.Of(only(v))
		if !known || math.Abs(got.TensorActive-want.TensorActive) > 0.02 || math.Abs(got.DRAMThroughput-want.DRAMThroughput) > 0.02 {
			t.Errorf("got %+v, %t; want %+v", got, known, want)
		}
	}
	if len(f.variants) > maxColumns {
		t.Errorf("there are %d columns", len(f.variants))
	}
}

func TestFitGivesNothingToVariantsThatAlwaysRunTogether(t *testing.T) {
	a, b := new(Variant), new(Variant)
	var f Fit
	for range 10_000 {
		f.Add(model.Use{TensorActive: 0.45}, []Part{{a, 0.5}, {b, 0.5}})
	}
	s := f.Solve()
	if got, known := s.Of(only(a)); known {
		t.Errorf("one of them has %+v", got)
	}
	got, known := s.Of(func(*Variant) bool { return true })
	if !known || math.Abs(got.TensorActive-0.45) > 0.001 {
		t.Errorf("together they have %+v, %t", got, known)
	}
}
