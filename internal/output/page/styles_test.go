package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

func TestStylesAreBoundedByBytes(t *testing.T) {
	var all styles
	long := strings.Repeat("x", 4000)
	for i := range 10_000 {
		all.of(styleKey{style: style{Name: fmt.Sprint(i, long), Kind: "range"}})
	}
	bytes := 0
	for key, i := range all.numbers {
		bytes += len(key.Name) + len(all.list[i].Name)
	}
	last := all.list[len(all.list)-1]
	if bytes > maxStyleBytes+4000 || last.Name != "(too many names)" {
		t.Errorf("they take %d bytes, and the last is %+v", bytes, last)
	}
}

func TestSitesGiveWayToNames(t *testing.T) {
	var all styles
	of := func(name string, line int) style {
		site := model.Site{Frame: event.Frame{File: "a\x1b.py", Line: uint32(line), Function: "f"}}
		return all.list[all.of(styleKey{style: style{Name: name}, site: site})]
	}
	for line := range 2 * maxStyles {
		of("k", line)
	}
	early, late := of("k", 7), of("late", 7)
	if early.Site != "At "+display.Printable("a\x1b.py")+":7, in f." || late != (style{Name: "late"}) {
		t.Errorf("got %+v and %+v", early, late)
	}
}
