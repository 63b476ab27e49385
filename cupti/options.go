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
	options    int // the shm.Option flags that are passed to the capture library
}

// An Option configures a [Listener].
type Option func(*config)

// WithBufferSize sets how much shared memory each process has for records that have not been read:
// from 1 MiB to 1 GiB, rounded down to whole mebibytes. The default is 64 MiB. Pages are touched
// only as a backlog needs them. Every live thread that has recorded anything holds 16 KiB of the buffer.
func WithBufferSize(bytes int) Option { return func(c *config) { c.bufferSize = bytes } }

// WithCUPTI names the libcupti file to use, or the folder that holds it. No other copy is tried.
func WithCUPTI(path string) Option { return func(c *config) { c.library = path } }

// WithoutGPU captures NVTX alone, which leaves CUPTI to another profiler.
func WithoutGPU() Option { return func(c *config) { c.noGPU = true } }

// WithWholeGraphs delivers one [Work] for each launch of a CUDA graph, instead of one for each of
// its nodes. Unlike timing every node, that does not slow the graph down.
func WithWholeGraphs() Option { return func(c *config) { c.options |= shm.OptionWholeGraphs } }

// WithKernelParams sets [Return.ParamSizes]. It needs a driver for CUDA 12.4 or later.
func WithKernelParams() Option { return func(c *config) { c.options |= shm.OptionKernelParams } }

// WithAllStacks takes the stack of every launch, range and mark. By default, stacks are taken at waits,
// allocations, loads and failed calls, and at a small share of the launches.
func WithAllStacks() Option { return func(c *config) { c.options |= shm.OptionAllStacks } }

// WithoutStacks takes no stacks, and delivers no [event.Sample]. It wins over [WithAllStacks].
func WithoutStacks() Option { return func(c *config) { c.options |= shm.OptionNoStacks } }

// WithTensors reports each block that PyTorch's CUDA allocator hands out or takes back, as an [event.Memory].
func WithTensors() Option { return func(c *config) { c.options |= shm.OptionTensors } }

// WithOperators makes a range of each call of a PyTorch operator, in the domain "PyTorch". It has no effect on [Listener.TraceSelf].
func WithOperators() Option { return func(c *config) { c.options |= shm.OptionOperators } }

// WithProfilerAPI lets a process resume its own capture with cudaProfilerStart, and pause it with
// cudaProfilerStop. See [Listener.SetPaused].
func WithProfilerAPI() Option { return func(c *config) { c.options |= shm.OptionProfilerAPI } }

// WithoutXLARanges refuses to create XLA's NVTX domain. XLA then reports the names of its operations
// to jax.profiler instead of making ranges of them.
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

// chunks returns the buffer's size in chunks, the unit in which threads take shared memory.
func (c config) chunks() int { return c.bufferSize / mebibyte * (mebibyte / shm.ChunkSize) }
