package stats

import (
	"maps"
	"slices"

	"github.com/gpuspan/gpuspan/internal/naming"
)

// A kernel's template instances get rows of their own only where that tells the reader something.
const (
	minKernelShare   = 100 // the kernel takes at least one part in this many of all GPU time
	minInstanceShare = 20  // the instance has one part in this many of the kernel's time or calls
	minMeanRatio     = 1.5 // between the means of the slowest such instance and the fastest
)

type instance struct{ name, arguments string }

// instanceNames returns the name of the row of each instance that gets one. Other instances of the same
// kernel stay together under its plain name.
func (t *Tables) instanceNames() map[instance]string {
	var total int64
	kernels, instances := map[string]*Tally{}, map[string]map[string]*Tally{}
	for _, v := range t.variants.rows {
		total += v.Sum
		if kernels[v.Name] == nil {
			kernels[v.Name], instances[v.Name] = new(Tally), map[string]*Tally{}
		}
		kernels[v.Name].merge(&v.Tally)
		arguments := naming.TemplateArguments(v.Name, v.Full)
		if arguments == "" || v.Count == 0 {
			continue
		}
		if instances[v.Name][arguments] == nil {
			instances[v.Name][arguments] = new(Tally)
		}
		instances[v.Name][arguments].merge(&v.Tally)
	}
	names := map[instance]string{}
	for name, all := range kernels {
		notable := instances[name]
		maps.DeleteFunc(notable, func(_ string, t *Tally) bool {
			return t.Sum < all.Sum/minInstanceShare && t.Count*minInstanceShare < all.Count
		})
		if all.Sum < total/minKernelShare || !meansDiffer(notable) {
			continue
		}
		arguments := slices.Sorted(maps.Keys(notable))
		for i, label := range naming.Instances(name, arguments) {
			names[instance{name, arguments[i]}] = label
		}
	}
	return names
}

func meansDiffer(tallies map[string]*Tally) bool {
	var means []float64
	for _, t := range tallies {
		means = append(means, float64(t.Sum)/float64(t.Count))
	}
	return len(means) > 1 && slices.Max(means) >= minMeanRatio*slices.Min(means)
}
