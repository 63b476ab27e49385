package cupti

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gpuspan/gpuspan/internal/capture/core"
	"github.com/gpuspan/gpuspan/internal/capture/find"
	"github.com/gpuspan/gpuspan/internal/capture/shm"
	"github.com/gpuspan/gpuspan/internal/nvtxclient"
)

// The errors of [CanTraceSelf].
var (
	ErrWrapped   = errors.New("this process is already traced by gpuspan run")
	ErrOtherTool = errors.New("another NVTX or CUDA tool is attached to this process")
)

// CanTraceSelf returns an error if the calling process's environment attaches it to a tool already:
// [ErrWrapped] for gpuspan run, and one that wraps [ErrOtherTool] for any other.
func CanTraceSelf() error {
	switch {
	case os.Getenv(shm.EnvSocket) != "":
		return ErrWrapped
	case os.Getenv(envNVTX)+os.Getenv(envCUDA) != "":
		return fmt.Errorf("%w; unset %s and %s", ErrOtherTool, envNVTX, envCUDA)
	}
	return nil
}

// self is the state of the capture library that is linked into this program. Its segment lasts as long as the
// process, since a thread may be writing to it at any time.
var self struct {
	sync.Mutex
	segment *shm.Segment
	inUse   bool // a Listener is tracing this process
}

// TraceSelf makes l capture the calling process too, from now until [Listener.Run] ends or l is
// closed. It must be called before Run. The first call in a process fixes the buffer's size, which
// CUPTI is used, and whether [WithWholeGraphs] and [WithKernelParams] apply.
//
// It sets NVTX_INJECTION64_PATH to the empty string, which makes NVTX look for its tool in the program
// itself. A C library's ranges are captured only if its first NVTX call comes after that.
func (l *Listener) TraceSelf() error {
	self.Lock()
	defer self.Unlock()
	if err := CanTraceSelf(); err != nil {
		return err
	}
	if self.inUse {
		return errors.New("this process is already tracing itself; shut that down first")
	}
	if self.segment == nil {
		s, err := core.CreateOwnSegment(l.config.chunks())
		if err != nil {
			return fmt.Errorf("creating memory for records: %w", err)
		}
		self.segment = s
		_ = os.Setenv(envNVTX, "")
	}
	self.inUse = true

	l.lastNumber++
	l.self = &process{Reader: shm.NewReader(l.lastNumber, self.segment, core.ReadClocks), pid: os.Getpid(), pidfd: -1}
	l.self.SkipPast()
	l.self.SetHurry(l.backlogged)
	l.self.SetPaused(l.paused)
	l.SetGPU(l.lastNumber, true)
	if l.config.noGPU {
		core.ResumeRanges(l.config.options)
	} else {
		core.Resume(l.config.library, find.List(os.Getenv), l.config.options)
	}
	nvtxclient.Resume(core.NVTX())
	return nil
}

func (l *Listener) beginSelf(handle func(Event)) {
	p := l.self
	if p != nil {
		executable, _ := os.Executable()
		p.Begin(p.pid, executable, core.OwnVariables(), p.Paused(), handle)
	}
}

// endSelf stops tracing the calling process. If Run has begun, it also delivers the process's last events.
func (l *Listener) endSelf() {
	p := l.self
	if p == nil {
		return
	}
	l.self = nil
	nvtxclient.Pause()
	core.Pause()
	p.Read()
	p.end()
	self.Lock()
	defer self.Unlock()
	self.inUse = false
}
