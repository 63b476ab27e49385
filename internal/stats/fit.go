package stats

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	// maxColumns bounds the variants that a Fit tells apart. Beyond it, those with the least time share column 0.
	maxColumns = 384
	// leastNoise is the least error of one sample.
	leastNoise = 0.02
	// maxError is the largest standard error of a value that is shown.
	maxError = 0.04
)

// A Fit works out how each variant of GPU work uses the GPU, from samples of the counters that are mostly longer than
// the work. A sample is the sum of each variant's values times its share of the sample's time. The sampling is not in step
// with the program, so those shares vary, and least squares can separate the variants. Its memory is bounded.
// The zero value is ready to use.
type Fit struct {
	columns  map[*Variant]int
	variants []*Variant  // by column; nil for column 0 and for a free column
	products [][]float64 // the sums of the products of two columns' shares
	time     []float64   // each column's sum of shares
	values   []model.Use // each column's sum of shares times the sample's values
	squares  [4]float64  // of the samples' values
	samples  int
	indexes  []int // reused
}

// A Part is a variant's share of the time of one sample.
type Part struct {
	Variant *Variant
	Share   float64
}

func vectorOf(u model.Use) [4]float64 {
	return [4]float64{u.SMActive, u.TensorActive, u.DRAMThroughput, u.SMIssue}
}

// Add takes a sample, and all that ran during it. Each variant may be in only one of the parts.
func (f *Fit) Add(use model.Use, parts []Part) {
	if len(parts) >= maxColumns/2 {
		return
	}
	if f.columns == nil {
		f.columns, f.variants = map[*Variant]int{}, []*Variant{nil}
		f.products, f.time, f.values = [][]float64{make([]float64, maxColumns)}, make([]float64, maxColumns), make([]model.Use, maxColumns)
	}
	if len(f.columns)+len(parts) >= maxColumns {
		f.makeRoom()
	}
	f.indexes = f.indexes[:0]
	for _, p := range parts {
		f.indexes = append(f.indexes, f.column(p.Variant))
	}
	for i, column := range f.indexes {
		share, row := parts[i].Share, f.products[column]
		f.time[column], f.values[column] = f.time[column]+share, f.values[column].Plus(use, share)
		for j, other := range f.indexes {
			row[other] += share * parts[j].Share
		}
	}
	for i, value := range vectorOf(use) {
		f.squares[i] += value * value
	}
	f.samples++
}

func (f *Fit) column(v *Variant) int {
	column, known := f.columns[v]
	if known {
		return column
	}
	column = slices.Index(f.variants[1:], nil) + 1
	if column == 0 {
		column = len(f.variants)
		f.variants, f.products = append(f.variants, nil), append(f.products, make([]float64, maxColumns))
	}
	f.columns[v], f.variants[column] = column, v
	return column
}

// makeRoom merges the half of the columns that has the least time into column 0.
func (f *Fit) makeRoom() {
	var used []int
	for column, v := range f.variants {
		if v != nil {
			used = append(used, column)
		}
	}
	slices.SortStableFunc(used, func(a, b int) int { return cmp.Compare(f.time[b], f.time[a]) })
	for _, column := range used[maxColumns/2-1:] {
		for other, product := range f.products[column] {
			f.products[0][other] += product
		}
		clear(f.products[column])
		for _, row := range f.products {
			row[0], row[column] = row[0]+row[column], 0
		}
		f.time[0], f.values[0] = f.time[0]+f.time[column], f.values[0].Plus(f.values[column], 1)
		f.time[column], f.values[column] = 0, model.Use{}
		delete(f.columns, f.variants[column])
		f.variants[column] = nil
	}
}

// A Solution holds the values that fit the samples best.
type Solution struct {
	fit    *Fit
	factor [][]float64 // the Cholesky factor of the products
	values [4][]float64
	noise  float64 // the standard error of one sample
}

// Solve returns the solution for the samples so far.
func (f *Fit) Solve() *Solution {
	// This much on the diagonal gives variants that always run together a large error, in place of no solution.
	const ridge = 1e-5
	s, n := &Solution{fit: f, noise: leastNoise}, len(f.variants)
	for i := range n {
		row := slices.Clone(f.products[i][:i+1])
		row[i] += ridge
		s.factor = append(s.factor, row)
		for j := range i {
			row[j] = (row[j] - dot(row[:j], s.factor[j])) / s.factor[j][j]
		}
		row[i] = math.Sqrt(max(row[i]-dot(row[:i], row), ridge))
	}
	for metric := range s.values {
		sums := make([]float64, n)
		for i := range sums {
			sums[i] = vectorOf(f.values[i])[metric]
		}
		half := s.forward(sums)
		s.values[metric] = s.backward(half)
		residual := f.squares[metric] - dot(half, half) - ridge*dot(s.values[metric], s.values[metric])
		s.noise = max(s.noise, math.Sqrt(max(residual, 0)/float64(max(f.samples-len(f.columns), 1))))
	}
	return s
}

// dot multiplies a by the start of b.
func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// forward divides v by the factor, and backward by the factor's transpose.
func (s *Solution) forward(v []float64) []float64 {
	x := make([]float64, len(v))
	for i, row := range s.factor {
		x[i] = (v[i] - dot(x[:i], row)) / row[i]
	}
	return x
}

func (s *Solution) backward(v []float64) []float64 {
	x := slices.Clone(v)
	for i, row := range slices.Backward(s.factor) {
		x[i] /= row[i]
		for j := range i {
			x[j] -= row[j] * x[i]
		}
	}
	return x
}

// A Fitted is the use of the GPU by some variants together.
type Fitted struct {
	model.Use
	Samples float64 // the time of the variants that the samples cover, in samples
	Alone   float64 // the variants' share of the work in the samples that have them
}

// Of returns the mean use by the variants that match. The result is false if the samples cannot tell those from the others.
func (s *Solution) Of(matches func(*Variant) bool) (Fitted, bool) {
	f := s.fit
	weights, result := make([]float64, len(f.variants)), Fitted{}
	var own, all float64
	for column, v := range f.variants {
		if v != nil && matches(v) {
			weights[column], result.Samples = f.time[column], result.Samples+f.time[column]
		}
	}
	if result.Samples == 0 {
		return result, false
	}
	for column := range weights {
		if weights[column] == 0 {
			continue
		}
		weights[column] /= result.Samples
		for other, product := range f.products[column][:len(weights)] {
			all += product
			if weights[other] > 0 {
				own += product
			}
		}
	}
	value := func(metric int) float64 { return min(max(dot(weights, s.values[metric]), 0), 1) }
	result.Use, result.Alone = model.Use{SMActive: value(0), TensorActive: value(1), DRAMThroughput: value(2), SMIssue: value(3)}, own/all
	half := s.forward(weights)
	return result, s.noise*math.Sqrt(dot(half, half)) <= maxError
}

// RowNames returns a function that gives the name of the row of [Tables.Kernels] that a variant is in.
func (t *Tables) RowNames() func(*Variant) string {
	instances, names := t.instanceNames(), map[*Variant]string{}
	return func(v *Variant) string {
		if names[v] == "" {
			names[v] = cmp.Or(instances[instance{v.Name, naming.TemplateArguments(v.Name, v.Full)}], v.Name)
		}
		return names[v]
	}
}
