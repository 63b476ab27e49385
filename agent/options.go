package agent

import (
	"cmp"
	"io"
	"os"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/session"
)

type config struct {
	session.Config
	export       []exporter.Option
	log, summary io.Writer
}

func newConfig(argv []string, options []Option) config {
	c := config{Config: session.Config{Argv: argv, PID: os.Getpid()}, log: os.Stderr}
	for _, o := range options {
		if o != nil {
			o(&c)
		}
	}
	if c.log == nil {
		c.log = io.Discard
	}
	if c.summary == nil {
		c.summary = io.Discard
	}
	return c
}

// An Option configures [Start] or [Run]. Most options stand for a flag of gpuspan run, and have the same default.
type Option func(*config)

// WithEndpoint sets the collector's URL, or "none". See [exporter.WithEndpoint].
func WithEndpoint(url string) Option { return func(c *config) { c.Endpoint = url } }

// WithProtocol chooses "grpc", "http/protobuf" or "http/json".
func WithProtocol(protocol string) Option { return func(c *config) { c.Protocol = protocol } }

// WithSpanExporter sends spans to the program's own exporter in place of a collector. The caller
// shuts it down, after the agent. If a span processor uses it too, it must be safe for concurrent
// use, as the OTLP exporters are.
func WithSpanExporter(e sdktrace.SpanExporter) Option {
	return func(c *config) { c.export = []exporter.Option{exporter.WithSpanExporter(e)} }
}

// WithService sets the service's name.
func WithService(name string) Option { return func(c *config) { c.Service = name } }

// WithSingleService puts GPU work in the program's own service. By default it goes to a second
// service, whose name has -gpu appended.
func WithSingleService() Option { return func(c *config) { c.SingleService = true } }

// WithOutput also keeps a recording, in a file that must not exist yet. In the pattern, %h stands for
// the host, %p for the pid and %r for the rank.
func WithOutput(pattern string) Option { return func(c *config) { c.Output = pattern } }

// WithOutputLimit bounds the size of the recording. The default is 1 GiB, and 0 means no limit. At the
// limit the oldest events are deleted, so that the end of the run is kept. With rotate, the recording is
// written as files of a quarter of the limit each, so that three quarters always remain.
func WithOutputLimit(bytes int64, rotate bool) Option {
	return func(c *config) { c.OutputLimit = recording.Limit{Bytes: cmp.Or(bytes, -1), Rotate: rotate} }
}

// WithCUPTI names the libcupti to use. With "off", only NVTX ranges and marks are traced.
func WithCUPTI(path string) Option { return func(c *config) { c.CUPTI = path } }

// WithBufferMiB bounds each process's memory for unread events. With [Start], the first Agent in a process fixes this.
func WithBufferMiB(size int) Option { return func(c *config) { c.BufferMiB = size } }

// WithMaxTraceDuration sets how long a range may be open before its children are traces of their own.
func WithMaxTraceDuration(d time.Duration) Option {
	return func(c *config) { c.Traces.MaxTraceDuration = d }
}

// WithMaxTraceSpans sets how many spans a trace may have before it is folded, which merges similar
// siblings into one span. 0 means no limit.
func WithMaxTraceSpans(n int) Option {
	return func(c *config) { c.Traces.MaxTraceSpans = cmp.Or(n, -1) }
}

// WithMaxSpansPerSecond sets the rate above which traces are sampled. 0 means no limit.
func WithMaxSpansPerSecond(n int) Option {
	return func(c *config) { c.MaxSpansPerSecond = cmp.Or(n, -1) }
}

// WithDomains keeps the ranges and marks whose domain matches a pattern of include, if it has any,
// and none of exclude. In a pattern, * is any text. The default domain is called "default".
func WithDomains(include, exclude []string) Option {
	return func(c *config) { c.Traces.Filter.IncludeDomains, c.Traces.Filter.ExcludeDomains = include, exclude }
}

// WithNames is like [WithDomains], but matches the names of ranges and marks.
func WithNames(include, exclude []string) Option {
	return func(c *config) { c.Traces.Filter.IncludeNames, c.Traces.Filter.ExcludeNames = include, exclude }
}

// WithJobID sets the id that all ranks of a job share.
func WithJobID(id string) Option { return func(c *config) { c.Job = id } }

// WithWholeGraphs traces each CUDA graph as one piece of work. With [Start], the first Agent in a process fixes this.
func WithWholeGraphs() Option { return func(c *config) { c.WholeGraphs = true } }

// WithKernelParams adds the size of each of a kernel's parameters. With [Start], the first Agent in a process fixes this.
func WithKernelParams() Option { return func(c *config) { c.KernelParams = true } }

// WithAllStacks names the code behind every launch, range and mark. By default, that is done for waits,
// allocations, loads and failed calls, and for a small share of the launches.
func WithAllStacks() Option { return func(c *config) { c.Stacks = "all" } }

// WithoutStacks takes no stacks and no samples. The source lines that XLA puts in its own ranges remain.
func WithoutStacks() Option { return func(c *config) { c.Stacks = "off" } }

// WithMaxOverhead captures GPU work only during capture periods, which are spaced so that tracing
// slows the program by no more than that percentage.
func WithMaxOverhead(percent float64) Option { return func(c *config) { c.MaxOverhead = percent } }

// WithLog sends warnings to w in place of stderr. A nil w discards them.
func WithLog(w io.Writer) Option { return func(c *config) { c.log = w } }

// WithSummary writes a summary to w when tracing ends. It is the one that gpuspan run prints.
func WithSummary(w io.Writer) Option { return func(c *config) { c.summary = w } }

// WithHangAfter sets how long a process may make no progress before its evidence is sent. The default is 20 of
// its usual steps, and at least a minute.
func WithHangAfter(d time.Duration) Option { return func(c *config) { c.Traces.HangAfter = d } }

// WithFlightRecorder keeps the last 30 s in memory, in up to that many bytes, if there is a collector. They are saved as a recording in
// the user's state folder after a hang, a GPU fault or a step that is far slower than usual, and by gpuspan ctl dump. Under [Run] they are
// also saved after a crash. Under [Start], a crash ends the agent too. A size of 0 means that of gpuspan run, 128 MiB.
func WithFlightRecorder(bytes int64) Option {
	return func(c *config) { c.RingSize = cmp.Or(bytes, recording.DefaultRingSize) }
}

// WithSpool keeps the spans that the collector does not take in the user's state folder, and sends them when it is back.
// What is left at the end waits there for gpuspan export. The size bounds all the user's spools together, and 0 means that of gpuspan run, 1 GiB.
func WithSpool(bytes int64) Option {
	return func(c *config) { c.SpoolSize = cmp.Or(bytes, session.DefaultSpoolSize) }
}
