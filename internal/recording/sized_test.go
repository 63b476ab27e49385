package recording

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

func TestWhatALaterReleaseAddsIsSkippedAndCounted(t *testing.T) {
	at := func(time int64) event.Header { return event.Header{Process: 1, Thread: 7, Time: time} }
	kernel := event.Kernel{Name: "first seen in a later event", Registers: 9}
	events := []event.Event{
		&job.Start{Seed: [2]uint64{1}},
		&event.Pop{Header: at(1000), Message: "renamed"},
		&event.Mark{Header: at(2000), Annotation: event.Annotation{Message: "a frame of a stack", Domain: "in a later field"}},
		&event.Work{Header: at(3000), Start: 2500, End: 2600, Op: event.OpKernel, Kernel: kernel},
		&job.End{Header: at(4000)},
	}
	e := newEncoder()
	c := &e.coder
	later := func(text string) {
		c.sized(func() {
			c.writeEntry(99, func() { c.text(new("a frame of a stack")) })
			c.text(&text)
			c.time(new(int64(123456789)), 0)
			shared(c, kernelDictionary, &c.kernels, &kernel, (*coder).kernel)
		})
	}
	for _, ev := range events[:len(events)-1] {
		e.add(ev)
		c.code(fieldTag)
		c.code(200)
		later("in a later field")
		c.code(1000)
		c.event(&job.Break{Header: event.Header{Process: 2, Thread: 8, Time: 55}}) // a Break codes nothing but its header
		later("in a later event")
	}
	e.add(events[len(events)-1])
	path := filepath.Join(t.TempDir(), "run")
	if err := os.WriteFile(path, append(fileHeader(), e.block()...), 0o600); err != nil {
		t.Fatal(err)
	}
	got, warnings := read(t, path)
	diff := cmp.Diff(events, got)
	if diff != "" || !strings.Contains(warnings, "skipped 4 events and 4 fields") || strings.Contains(warnings, "damaged") {
		t.Errorf("%s%s", warnings, diff)
	}
}

func TestEveryTypeOfEventHasATag(t *testing.T) {
	var declared, tagged []string
	files, _ := filepath.Glob("../../cupti/event/*.go")
	ofJob, _ := filepath.Glob("../job/*.go")
	for _, path := range append(files, ofJob...) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if ok && spec.Name.IsExported() && embedsHeader(spec.Type) {
				declared = append(declared, "*"+file.Name.Name+"."+spec.Name.Name)
			}
		}
	}
	for ev := range tags {
		tagged = append(tagged, ev.String())
	}
	slices.Sort(declared)
	slices.Sort(tagged)
	declared = slices.DeleteFunc(declared, func(name string) bool { return name == reflect.TypeFor[*job.Break]().String() })
	diff := cmp.Diff(declared, tagged)
	if diff != "" {
		t.Errorf("add the type to the table in events.go:\n%s", diff)
	}
}

func embedsHeader(e ast.Expr) bool {
	s, ok := e.(*ast.StructType)
	return ok && slices.ContainsFunc(s.Fields.List, func(f *ast.Field) bool {
		name, _ := f.Type.(*ast.Ident)
		if qualified, ok := f.Type.(*ast.SelectorExpr); ok {
			name = qualified.Sel
		}
		return f.Names == nil && name != nil && name.Name == "Header"
	})
}

func TestAnEventWithoutATagCostsOnlyItselfAndIsSaid(t *testing.T) {
	type untagged struct{ event.Header }
	events := steps(3)
	path, _ := record(t, slices.Insert(slices.Clone(events), 4, event.Event(&untagged{})), Limit{})
	got, warnings := read(t, path)
	diff := cmp.Diff(events, got)
	if diff != "" || !strings.Contains(warnings, "recording.untagged, which has no tag") {
		t.Errorf("%s%s", warnings, diff)
	}
}
