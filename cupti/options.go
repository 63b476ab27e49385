package cupti

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/capture/find"
	"github.com/gpuspan/gpuspan/internal/capture/shm"
)

const (
	mebibyte          = 1 << 20
	defaultBufferSize = 64 * mebibyte
	maxBufferSize     = shm.MaxChunks * shm.ChunkSize
)

type config struct {
	bufferSize int
	library    string
	noGPU      bool
	options    int // the core's
}

// An Option configures a [Listener].
type Option func(*config)

// WithBufferSize sets each process's memory for records that are yet to be read: from 1 MiB to
// 1 GiB, rounded down to whole mebibytes. The default is 64 MiB, of which only what a backlog
// needs is ever touched. Every live thread that has recorded anything holds 16 KiB of it.
func WithBufferSize(bytes int) Option { return func(c *config) { c.bufferSize = bytes } }

// WithCUPTI names the only libcupti to use, or the folder that holds it.
func WithCUPTI(path string) Option { return func(c *config) { c.library = path } }

// WithoutGPU captures NVTX alone, which leaves CUPTI to another profiler.
func WithoutGPU() Option { return func(c *config) { c.noGPU = true } }

// WithWholeGraphs gives one [Work] for each launch of a CUDA graph, and none for its nodes. That
// does not slow the graph down.
func WithWholeGraphs() Option { return func(c *config) { c.options |= shm.OptionWholeGraphs } }

// WithKernelParams sets [Return.ParamSizes]. It needs a driver for CUDA 12.4 or later.
func WithKernelParams() Option { return func(c *config) { c.options |= shm.OptionKernelParams } }

// WithProfilerAPI lets a process resume its own capture with cudaProfilerStart, and pause it with
// cudaProfilerStop. See [Listener.SetPaused].
func WithProfilerAPI() Option { return func(c *config) { c.options |= shm.OptionProfilerAPI } }

// WithoutXLARanges refuses XLA its NVTX domain, so that it names its operations to jax.profiler instead.
func WithoutXLARanges() Option { return func(c *config) { c.options |= shm.OptionNoXLARanges } }

func newConfig(options []Option) (config, error) {
	c := config{bufferSize: defaultBufferSize}
	for _, o := range options {
		o(&c)
	}
	if c.bufferSize < mebibyte || c.bufferSize > maxBufferSize {
		return c, fmt.Errorf("the buffer size must be from 1 to %d MiB", maxBufferSize/mebibyte)
	}
	var err error
	if c.library != "" {
		c.library, err = find.Resolve(c.library)
	}
	return c, err
}

func (c config) chunks() int { return c.bufferSize / mebibyte * (mebibyte / shm.ChunkSize) }
