package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestOnlyAPackageThatMissesAnEventIsReported(t *testing.T) {
	withSwitch := func(comment, cases string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("package p\nfunc f(e any) {\n" + comment + "\nswitch e.(type) {\ncase " + cases + ":\n}\n}")}
	}
	problems, err := check(fstest.MapFS{
		"cupti/event/event.go": {Data: []byte("package event\ntype Push struct{ Header }\ntype Pop struct{ Header }\ntype Part struct{ h Header }")},
		"whole/a.go":           withSwitch("", "*event.Push"),
		"whole/b.go":           withSwitch("", "*event.Pop"),
		"choosy/a.go":          withSwitch("// "+optOut, "*event.Pop"),
		"unrelated/a.go":       withSwitch("", "int"),
		"faulty/a.go":          withSwitch("", "*event.Push"),
		"faulty/b.go":          withSwitch("// "+optOut, "*event.Pop"),
	})
	if err != nil || len(problems) != 1 || !strings.HasPrefix(problems[0], "faulty/a.go:4: no case for Pop;") {
		t.Errorf("got %q, %v", problems, err)
	}
}
