package perfetto

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

// collective writes further arguments of a kernel that carries out a collective. They agree with its span's attributes.
func (w *Writer) collective(l *model.Launch, work *model.Work) {
	c := l.CollectiveOf(work)
	if c == nil {
		return
	}
	calls, bytes := c.Total()
	fmt.Fprintf(w.out, `,"collective":%q,"communicator":%q,"bytes":%d,"calls":%d`, c.Name(), c.Communicator, bytes, calls)
	for _, known := range []struct {
		key   string
		value uint64
	}{{"sequence", c.Sequence}, {"replay", l.Replay}, {"ranks", uint64(c.Communicator.Size)}} {
		if known.value > 0 {
			fmt.Fprintf(w.out, `,%q:%d`, known.key, known.value)
		}
	}
}

// communication writes further arguments of a step that has collectives.
func (w *Writer) communication(s *model.Stretch) {
	if s.Collectives.Count > 0 {
		fmt.Fprintf(w.out, `,"communication_ns":%d,"exposed_ns":%d,"own_ns":%d`, s.Collectives.Time, s.Exposed, s.Own())
	}
}
