package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/otlp"
)

const collectorTimeout = 3 * time.Second

// advice gives the fix for a failure to send, by the words in the error. The first entry that matches applies.
var advice = []struct {
	words []string
	fix   string
}{
	{[]string{"does not speak TLS", "that port speaks", "may not suit"}, "correct the endpoint, as that says"},
	{[]string{"it rejected", "it asks for a wait"}, "see the collector's log"},
	{[]string{"Unauthenticated", "PermissionDenied", "401 Unauthorized", "403 Forbidden"}, "give its credentials in OTEL_EXPORTER_OTLP_HEADERS"},
	{[]string{"login page"}, "name the OTLP receiver itself, or give the credentials for it in OTEL_EXPORTER_OTLP_HEADERS"},
	{[]string{"x509"}, "name its authority's certificate in OTEL_EXPORTER_OTLP_CERTIFICATE"},
	{[]string{"Unimplemented", "404 Not Found", "405 Method", "unexpected content-type"}, "that is no OTLP receiver for traces; check the port and the path"},
}

// checkCollector reports each variable that is ignored, and returns the verdict on the collector.
func checkCollector(ctx context.Context, c Config, report func(Check)) Check {
	if strings.EqualFold(c.Endpoint, "none") {
		return Check{Subject: "collector", Verdict: Skipped, Found: "--endpoint is none"}
	}
	if _, err := job.Overrides(job.Names{}); err != nil {
		report(Check{"collector", Warning, err.Error(), "correct that variable"})
	}
	failures := make(chan error, 1)
	sending, giveUp := context.WithTimeout(ctx, collectorTimeout)
	defer giveUp()
	e, err := exporter.New(ctx, exporter.WithEndpoint(c.Endpoint), exporter.WithProtocol(c.Protocol), exporter.WithErrorHandler(func(err error) {
		if errors.As(err, new(otlp.Ignored)) {
			report(Check{"collector", Warning, err.Error(), "correct or unset that variable"})
			return
		}
		select {
		case failures <- err:
			giveUp()
		default:
		}
	}))
	switch {
	case errors.Is(err, exporter.ErrNoCollector):
		return Check{"collector", Warning, err.Error() + ", so runs will keep a recording", "to see traces live, start Jaeger or a collector, or name one with --endpoint"}
	case err != nil:
		return failure("collector", err.Error(), "correct that setting")
	}
	e.Export(slices.Values([]*exporter.Span{testSpan()}))
	_ = e.Shutdown(sending)
	if e.Stats().Sent.Spans > 0 {
		return Check{Subject: "collector", Found: e.String() + " took a span of the service gpuspan-doctor"}
	}
	check := Check{"collector", Failed, e.String() + " did not answer within " + collectorTimeout.String(), "check that it runs, and that this host can reach that name and port"}
	select {
	case err := <-failures:
		check.Found = e.String() + ": " + err.Error()
		for _, a := range slices.Backward(advice) {
			if slices.ContainsFunc(a.words, func(word string) bool { return strings.Contains(err.Error(), word) }) {
				check.Fix = a.fix
			}
		}
	default:
	}
	return check
}

func testSpan() *exporter.Span {
	now := time.Now().UnixNano()
	s := &exporter.Span{Resource: exporter.NewResource(exporter.Attributes(nil).String("service.name", "gpuspan-doctor")), Name: "gpuspan doctor", Start: now - 1000, End: now}
	_, _ = rand.Read(s.TraceID[:])
	_, _ = rand.Read(s.SpanID[:])
	return s
}
