package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/session"
)

// exportFlags adds the flags that run and export share.
func exportFlags(f *pflag.FlagSet, c *session.ExportConfig) {
	f.SortFlags = false
	f.StringVar(&c.Endpoint, "endpoint", "", "the collector's `URL`, or none (default: OTEL_EXPORTER_OTLP_ENDPOINT, else localhost:4317)")
	f.StringVar(&c.Protocol, "protocol", "", "`NAME` of the protocol: grpc, http/protobuf or http/json (default: grpc, but HTTP for port 4318)")
	f.StringVar(&c.Service, "service", "", "the service's `NAME` (default: OTEL_SERVICE_NAME, else the program's or script's)")
	f.BoolVar(&c.SingleService, "single-service", false, "keep GPU work in that service, not in NAME-gpu")
	durationFlag(f, &c.Traces.MaxTraceDuration, "max-trace-duration", correlate.DefaultMaxTraceDuration,
		"a range open for longer than this is a container, and its children are traces")
	f.StringSliceVar(&c.Traces.HelperThreads, "helper-thread", nil,
		"name `PATTERN` of threads that work for the one thread with open ranges, as pt_autograd_* do")
}

// A duration is positive. A bare number is in seconds.
type duration time.Duration

func durationFlag(f *pflag.FlagSet, d *time.Duration, name string, value time.Duration, usage string) {
	*d = value
	f.Var((*duration)(d), name, usage)
}

func (d *duration) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value <= 0 {
		return errors.New("give a positive duration, such as 500ms or 5s")
	}
	*d = duration(value)
	return nil
}

func (d *duration) String() string { return time.Duration(*d).String() }
func (*duration) Type() string     { return "duration" }
