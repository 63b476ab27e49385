package metrics

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDeltasThatFailAreInTheNextReport(t *testing.T) {
	testkit.CleanEnvironment()
	t.Setenv("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta")
	var mu sync.Mutex
	var taken []*metricspb.ResourceMetrics
	statuses := []int{200, 503, 500, 200, 200}
	url := testkit.ServeHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportMetricsServiceRequest
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &request); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		if statuses[0] == http.StatusOK {
			taken = append(taken, request.ResourceMetrics...)
		}
		w.WriteHeader(statuses[0])
		statuses = statuses[1:]
	})
	s, err := NewSender(t.Context(), false, func(string) {}, func(error) {}, exporter.WithEndpoint(url), exporter.WithProtocol("http"))
	if err != nil {
		t.Fatal(err)
	}
	kernel := func(name string, d time.Duration) {
		s.kernels.get(coarse, name, func(name string) (string, []attribute.KeyValue) {
			return name, []attribute.KeyValue{attribute.String("gpuspan.name", name)}
		}).add(int64(d))
	}
	state := State{Command: &model.Process{Job: new(job.Start)}, Start: 1}
	for round := range 5 {
		kernel("always", time.Duration(round+1)*time.Second)
		kernel(fmt.Sprint("only in ", round), time.Second)
		state.Now, state.Ledger.Exported = int64(round+2), uint64(10*(round+1))
		s.enqueue(state, nil)
	}
	if err := s.Close(t.Context(), nil); err != nil {
		t.Fatal(err)
	}

	mu.Lock()
	defer mu.Unlock()
	got := testkit.DecodeMetrics(taken)
	kernels := got.Of("gpuspan.kernel.duration")
	if len(kernels) != 6 || kernels.Total().Count != 10 || kernels.Total().Value != 20 || got.Of("gpuspan.events").Total().Value != 50 {
		t.Errorf("got %d series with %+v, and %+v", len(kernels), kernels.Total(), got.Of("gpuspan.events").Total())
	}
	merged := taken[1].ScopeMetrics[0].Metrics[0].GetHistogram().DataPoints[0]
	if merged.StartTimeUnixNano != 2 || merged.TimeUnixNano != 5 || merged.GetMin() != 2 || merged.GetMax() != 4 || merged.BucketCounts[coarse.bucket(4e9)] != 2 {
		t.Errorf("the three periods became %v", merged)
	}
}
