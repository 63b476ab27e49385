package pprof

import (
	"fmt"
	"strings"
	"testing"
)

func TestNamesAreBoundedByBytes(t *testing.T) {
	var p Profile
	long := strings.Repeat("x", 16_000)
	var last *stack
	for i := range 3000 {
		last = p.push(&p.root, fmt.Sprint(long, i))
	}
	bytes := 0
	for _, s := range p.stacks {
		bytes += len(s.name)
	}
	if bytes > maxNameBytes+17_000 || last.name != otherStacks {
		t.Errorf("they take %d bytes, and the last is %.20q", bytes, last.name)
	}
}
