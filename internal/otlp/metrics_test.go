package otlp

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// somePoints returns two metrics with n points of 1 each.
func somePoints(n int) *metricdata.ResourceMetrics {
	var points []metricdata.DataPoint[int64]
	for i := range n {
		points = append(points, metricdata.DataPoint[int64]{Attributes: attribute.NewSet(attribute.Int("i", i)), Value: 1})
	}
	return &metricdata.ResourceMetrics{ScopeMetrics: []metricdata.ScopeMetrics{{Metrics: []metricdata.Metrics{
		{Name: "sum", Data: metricdata.Sum[int64]{DataPoints: points, Temporality: metricdata.DeltaTemporality}},
		{Name: "gauge", Data: metricdata.Gauge[int64]{DataPoints: points}},
	}}}}
}

func exportPoints(t *testing.T, endpoint string, n int) error {
	t.Helper()
	e, err := NewMetrics(t.Context(), Config{Endpoint: endpoint, Warn: func(error) {}}, false)
	if err != nil {
		t.Fatal(err)
	}
	return errors.Join(e.Export(t.Context(), somePoints(n)), e.Shutdown(t.Context()))
}

func TestAReportThatIsTooLargeIsSplit(t *testing.T) {
	c := testkit.NewCollector(t, grpc.MaxRecvMsgSize(1000))
	err := exportPoints(t, c.GRPC, 101)
	sum, gauge := c.Metrics().Of("sum"), c.Metrics().Of("gauge")
	if err != nil || len(sum) != 101 || sum.Total().Value != 101 || len(gauge) != 101 {
		t.Errorf("got %v, with %d and %d points", err, len(sum), len(gauge))
	}
}

func TestAWebPageTakesNoMetrics(t *testing.T) {
	page := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Please sign in</html>") })
	if err := exportPoints(t, page+"/v1/traces", 1); !errors.As(err, new(*Failure)) || errors.Is(err, ErrNoMetrics) {
		t.Errorf("got %v", err)
	}
}
