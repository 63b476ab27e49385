package page

import (
	"math"
	"testing"

	"github.com/gpuspan/gpuspan/internal/stats"
)

func TestALongChartIsBoundedAndKeepsItsMean(t *testing.T) {
	var c charts
	key := chartKey{series: stats.Series{Group: new(stats.SeriesGroup)}}
	const n = 5 * maxChartPoints
	for i := range int64(n) {
		c.add(key, chartPoint{i * 1e6, (i + 1) * 1e6, float32(i % 3)})
	}
	var sum float64
	for _, p := range c.lines[0].points {
		sum += float64(p.value) * float64(p.end-p.start)
	}
	if c.points != len(c.lines[0].points) || c.points > maxChartPoints || math.Abs(sum/n/1e6-1) > 1e-3 {
		t.Errorf("%d points have the mean %v", c.points, sum/n/1e6)
	}
}
