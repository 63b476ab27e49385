package page

import (
	"fmt"
	"strings"
	"testing"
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
