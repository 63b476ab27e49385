package recording

import (
	"io"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// MaxSideBySide is how many recordings are cheap to read at one time. Open keeps no block of further ones in memory.
const MaxSideBySide = 32

// An Origin says where and when a run began. It is known before any of the run's events is read.
type Origin struct {
	Host  string
	Start int64 // since 1970
}

// findOrigin decodes the first events of the current block, which describe the run.
func (p *part) findOrigin() {
	const first = 4
	d, b := decoder{coder: coder{reading: true}}, new(batch)
	d.coder.reset(p.data, p.times)
	clock, start := p.head.clock, int64(0)
	for i := 0; i < first && len(d.coder.data.rest()) > 0; i++ {
		// Only some events matter here.
		switch e := d.decode(b).(type) {
		case *job.Start:
			p.origin.Host, start = e.Host(), e.Time
		case *event.Clock:
			clock = *e
		case nil:
			i = first
		}
	}
	p.origin.Start = start + clock.Unix - clock.Time
}

// unload frees the first block until [part.reload], if the input can be read again.
func (p *part) unload() {
	in, isSection := p.in.(section)
	if !isSection || p.data == nil {
		return
	}
	if _, err := in.Seek(0, io.SeekStart); err == nil {
		*p = part{path: p.path, in: p.in, size: p.size, head: p.head, origin: p.origin, data: []byte{}, unloaded: true}
	}
}

func (p *part) reload() {
	if !p.unloaded {
		return
	}
	p.unloaded = false
	if err := p.readHeader(); err != nil {
		p.data, p.err = nil, err
		return
	}
	p.nextBlock()
}
