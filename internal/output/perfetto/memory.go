package perfetto

import (
	"fmt"

	"github.com/gpuspan/gpuspan/internal/model"
)

// memory writes a counter track for each account of a process that has ended.
func (w *Writer) memory(from *model.Process) {
	for _, a := range from.Accounts {
		name := "allocated: " + a.Name()
		if a.Incomplete {
			name += ", at least"
		}
		for at, bytes := range a.Track.Points {
			w.timed("C", from, 0, "memory", name, at)
			fmt.Fprintf(w.out, `,"args":{"bytes":%d}}`, bytes)
		}
	}
}
