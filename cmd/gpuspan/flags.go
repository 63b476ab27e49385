package main

import (
	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/session"
)

func collectorFlags(f *pflag.FlagSet, endpoint, protocol *string) {
	f.SortFlags = false
	f.StringVar(endpoint, "endpoint", "", "the collector's `URL`, or none (default: OTEL_EXPORTER_OTLP_ENDPOINT, else localhost:4317)")
	f.StringVar(protocol, "protocol", "", "`NAME` of the protocol: grpc, http/protobuf or http/json (default: grpc, but HTTP for port 4318)")
	_ = f.SetAnnotation("protocol", choices, []string{"grpc", "http/protobuf", "http/json"})
}

func cuptiFlag(f *pflag.FlagSet, path *string) {
	f.StringVar(path, "cupti", "", "the `PATH` of the libcupti to use, or off for ranges alone (default: search)")
}

// exportFlags adds the flags that run and export share.
func exportFlags(f *pflag.FlagSet, c *session.ExportConfig) {
	collectorFlags(f, &c.Endpoint, &c.Protocol)
	f.StringVar(&c.Service, "service", "", "the service's `NAME` (default: OTEL_SERVICE_NAME, else the program's or script's)")
	f.StringVar(&c.Job, "job-id", "", "the `ID` that all ranks of this job share (default: the scheduler's or launcher's)")
	f.BoolVar(&c.SingleService, "single-service", false, "keep GPU work in that service, not in NAME-gpu")
	durationFlag(f, &c.Traces.MaxTraceDuration, "max-trace-duration", correlate.DefaultMaxTraceDuration,
		"a range open for longer than this is a container, and its children are traces")
	limitFlag(f, &c.Traces.MaxTraceSpans, "max-trace-spans", model.DefaultMaxTraceSpans, "fold a trace that has more spans than this; 0: never")
	limitFlag(f, &c.MaxSpansPerSecond, "max-spans-per-second", shape.DefaultMaxSpansPerSecond,
		"sample traces to keep to this rate, after a burst of 60 seconds' worth; 0: never")
	hangFlag(f, &c.Traces)
	parentFlags(f, &c.Traces)
}

func hangFlag(f *pflag.FlagSet, c *correlate.Config) {
	f.Var((*optionalDuration)(&c.HangAfter), "hang-after", "how long a process may make no progress (default: 20 steps, at least 1m; for a recording, as in its run)")
}

// parentFlags adds the flags that decide which ranges there are, and what belongs to them.
func parentFlags(f *pflag.FlagSet, c *correlate.Config) {
	filter := &c.Filter
	f.StringSliceVar(&filter.IncludeDomains, "include-domain", nil, "keep only the ranges and marks whose NVTX domain matches `PATTERN`; one is called default")
	f.StringSliceVar(&filter.ExcludeDomains, "exclude-domain", nil, "leave out those whose domain matches `PATTERN`")
	f.StringArrayVar(&filter.IncludeNames, "include-name", nil, "keep only those whose name matches `PATTERN`, in which * is any text")
	f.StringArrayVar(&filter.ExcludeNames, "exclude-name", nil, "leave out those whose name matches `PATTERN`")
	f.StringSliceVar(&c.HelperThreads, "helper-thread", nil,
		"name `PATTERN` of threads that work for the one thread with open ranges, as pt_autograd_* do")
}
