// Package exporter sends spans and metrics to an OTLP collector, over gRPC or HTTP.
//
// It encodes spans straight to protobuf bytes, which is many times cheaper than the SDK's span
// path, and it accounts for every span: see [Stats]. A span counts as sent only when an OTLP
// answer says so. Batches are cut at about 1 MiB, and one that the collector finds too large is split.
//
// These variables are read, each also in the form OTEL_EXPORTER_OTLP_TRACES_* or _METRICS_*,
// which wins. An option wins over both, except over OTEL_EXPORTER_OTLP_METRICS_ENDPOINT.
//
//	OTEL_EXPORTER_OTLP_ENDPOINT     default http://localhost:4317, or :4318 for HTTP
//	OTEL_EXPORTER_OTLP_PROTOCOL     grpc, http/protobuf or http/json; see [WithProtocol]
//	OTEL_EXPORTER_OTLP_INSECURE     for an endpoint without a scheme
//	OTEL_EXPORTER_OTLP_HEADERS      key=value,key=value
//	OTEL_EXPORTER_OTLP_COMPRESSION  gzip or none (the default)
//	OTEL_EXPORTER_OTLP_TIMEOUT      milliseconds, default 10000
//	OTEL_EXPORTER_OTLP_CERTIFICATE, _CLIENT_CERTIFICATE, _CLIENT_KEY    PEM files
//
// OTEL_SDK_DISABLED and OTEL_TRACES_EXPORTER turn sending off, unless [WithEndpoint] is given.
// The OTEL_SPAN_*_LIMIT, OTEL_EVENT_*_LIMIT and OTEL_ATTRIBUTE_*_LIMIT variables are obeyed, and
// have no defaults. A wrong value is ignored, and reported to [WithErrorHandler]. Only a wrong
// endpoint, header or needed certificate makes [New] fail.
package exporter
