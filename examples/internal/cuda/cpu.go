package cuda

import "slices"

// cpu lets the examples show their ranges on a machine without a GPU.
type cpu struct{}

func (cpu) Upload(values []float32) (Vector, error) {
	return Vector{values: slices.Clone(values), length: len(values)}, nil
}

func (cpu) Add(a, b Vector) error {
	for i := range a.values {
		a.values[i] += b.values[i]
	}
	return nil
}

func (cpu) Download(v Vector) ([]float32, error) { return v.values, nil }
func (cpu) Free(Vector)                          {}
