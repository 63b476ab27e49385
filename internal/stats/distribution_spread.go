package stats

// Above returns the number and the sum of the durations that exceed ns. Both are as accurate as a percentile.
func (d *Distribution) Above(ns int64) (count uint64, sum int64) {
	for i, n := range d.buckets {
		value := d.valueAt(i)
		if value > ns {
			count, sum = count+uint64(n), sum+int64(n)*value
		}
	}
	return count, sum
}

// Variance returns the mean of the squares of the durations' distances from their mean.
func (d *Distribution) Variance() (variance float64) {
	mean := float64(d.Sum) / float64(d.Count)
	for i, n := range d.buckets {
		distance := float64(d.valueAt(i)) - mean
		variance += distance * distance * float64(n) / float64(d.Count)
	}
	return variance
}

// valueAt returns the duration that stands for those in d.buckets[i].
func (d *Distribution) valueAt(i int) int64 { return min(max(middleOf(d.first+i), d.Min), d.Max) }
