package analysis

import (
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A framework is what a program is written with, as far as advice depends on that.
type framework uint8

const (
	native framework = iota // C++, or any other language that calls CUDA itself
	python                  // CuPy, Numba, Triton or another Python library
	pytorch
	jax
	frameworks // how many there are
)

// An advice holds the words for each framework.
type advice [frameworks]string

// maxClues is how many kernels and ranges are looked at for signs of a framework, in each second of a run.
// After the first few times, only a twentieth as many are.
const maxClues, fullRounds = 2000, 10

// A program counts the signs of each framework in a process, which may use several.
type program struct {
	signs  [frameworks]uint64
	clues  int // that have been looked at since the latest renewal
	rounds int
	renew  int64 // when to look at more
}

// note looks for signs in r's subtree.
func (p *program) note(r *model.Range) {
	if r.Start >= p.renew {
		p.clues, p.rounds, p.renew = 0, p.rounds+1, r.Start+int64(time.Second)
		if p.rounds > fullRounds {
			p.clues = maxClues - maxClues/20
		}
	}
	if p.clues >= maxClues {
		return
	}
	p.clues++
	if r.Domain == naming.XLADomain {
		p.signs[jax]++
	}
	for _, l := range r.Launches {
		for i := 0; i < len(l.Work) && p.clues < maxClues; i++ {
			p.clues++
			p.signs[signOf(l, l.Work[i].Kernel)]++
		}
	}
	for _, child := range r.Ranges {
		p.note(child)
	}
}

// signOf returns native if a launch shows no framework.
func signOf(l *model.Launch, k *model.Kernel) framework {
	switch {
	case k == nil:
		return native
	case strings.Contains(k.Full, "at::native::") || l.Thread != nil && naming.IsAutograd(l.Thread.Name):
		return pytorch
	// Numba puts a kernel in the namespace of its Python module.
	case strings.HasPrefix(k.Short, "cupy_") || strings.Contains(k.Full, "cudapy::") || strings.Contains(k.Full, "__main__::"):
		return python
	}
	return native
}

// framework returns what p is mostly written with. PyTorch's and XLA's C++ libraries count as native code, since
// the advice for those frameworks names Python's functions.
func (p *watched) framework() framework {
	if !strings.HasPrefix(p.Executable, "python") && !strings.HasPrefix(p.Executable, "pypy") {
		return native
	}
	signs := p.signs[python:]
	return python + framework(slices.Index(signs, slices.Max(signs)))
}
