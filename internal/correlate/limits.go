package correlate

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

// This file deals with programs that open too many ranges, or nest them too deeply.

const (
	// The depth of ranges is bounded because trees are walked recursively. That of containers is bounded
	// because all work is added to each container around it.
	maxDepth, maxContainerDepth = 1 << 14, 64

	// maxNames bounds the entries of each table whose keys the program chooses.
	maxNames = 1 << 14
	// These bound the bytes of a table of names, and of a table of kernels.
	maxNameText, maxKernelText = model.MaxNameText, 32 << 20
)

// endOldest ends open ranges until the others fit in maxOpenBytes.
func (p *process) endOldest(at int64) {
	p.run.warnings.once("too many open", func() string {
		return fmt.Sprintf("%s has too many ranges open to keep in %d MiB, so the oldest are ended early and flagged unfinished, "+
			"starting with %.80q; check that the program ends each range that it begins", p, maxOpenBytes>>20, p.open.oldest().Name)
	})
	for p.open.tooMany() {
		p.close(p.open.oldest(), at, true)
	}
}

// lift puts r beside its parent. If r is open, the parent is flagged only when r ends inside it, because r
// may turn out just to overlap it.
func (p *process) lift(r *rangeNode) {
	parent := r.parent
	if r.isOpen {
		p.placeRange(r, parent.parent)
		r.lifted = true
	} else {
		r.parent = parent.parent
		p.nestedTooDeeply(parent)
	}
}

// nestedTooDeeply flags a range whose child has been put beside it.
func (p *process) nestedTooDeeply(r *rangeNode) {
	r.Incomplete = true
	p.run.warnings.once("too deep", func() string {
		return fmt.Sprintf("%s nests ranges more than %d deep, or long ones more than %d deep, so the deeper ones are shown side by side "+
			"and flagged incomplete, starting with %.80q; check that the program ends each range that it begins", p, maxDepth, maxContainerDepth, r.Name)
	})
}
