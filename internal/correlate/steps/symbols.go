package steps

import (
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A symbol is what a launch counts as when sequences are compared. It leaves out the shape of the launch
// and its stream, because those change from turn to turn in many loops.
type symbol struct {
	exact  uint32
	family uint32 // the same for kernels among which a library chooses by the sizes of the data
}

// A kind is what the tracker knows of all work with one name.
type kind struct {
	symbol
	name  string
	class class
	flags Flags // for its entries
}

type class uint8

const (
	classKernel class = iota
	classCollective
	classDeviceCopy // or a memset
	classUpload
	classDownload
)

func (c class) computes() bool { return c <= classCollective }

var waitSymbol, graphFamily = symbolOf("\x00wait", "\x00wait"), symbolOf("", "\x00graph").family

func symbolOf(exact, family string) symbol {
	return symbol{uint32(naming.Hash(exact)), uint32(naming.Hash(family))}
}

// graphSymbol returns the symbol of a graph's launch.
func graphSymbol(handle uint64) symbol { return symbol{uint32(model.Scramble(handle)), graphFamily} }

// Kinds caches what is derived from the names of GPU work. The trackers of one run can share it.
// The zero value is ready to use.
type Kinds struct {
	recent  memo.Cache[*model.KernelNames, *kind]
	kernels memo.Table[*model.KernelNames, *kind]
	others  memo.Cache[string, *kind]
}

func (k *Kinds) of(w *model.Work) *kind {
	if w.Kernel == nil {
		name := w.Name()
		return k.others.Get(memo.Text(name), name, func() *kind { return &kind{symbol: symbolOf(name, name), name: name, class: classOf(w)} })
	}
	names := w.Kernel.KernelNames
	return k.recent.Get(memo.Address(names), names, func() *kind {
		const maxBytes = 8 << 20
		found, known := k.kernels.Get(names)
		if !known {
			found = &kind{symbol: symbolOf(names.Full, naming.KernelFamily(names.Short)), name: names.Short, class: classOf(w), flags: flagsOf(names)}
			k.kernels.Put(names, found, len(names.Full)+len(names.Short), maxBytes)
		}
		return found
	})
}

func flagsOf(names *model.KernelNames) (flags Flags) {
	if names.Kind == naming.Optimizer {
		flags |= ofOptimizer
	}
	if strings.HasPrefix(names.Short, "triton_") {
		flags |= ofInductor
	}
	return flags
}

func classOf(w *model.Work) class {
	switch {
	case w.IsCollective():
		return classCollective
	case w.Kernel != nil || w.Op == event.OpGraph:
		return classKernel
	case w.Op == event.OpMemset:
		return classDeviceCopy
	}
	switch naming.CopyKind(w.Copy) {
	case "HtoD", "HtoA":
		return classUpload
	case "DtoH", "AtoH":
		return classDownload
	}
	return classDeviceCopy
}
