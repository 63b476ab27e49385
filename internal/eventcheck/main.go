// Eventcheck fails if code that must handle every type of event misses one. Run it in the project's root.
//
// In each package, the type switches over events must together name every type in cupti/event.
// A switch that wants only some types says so with a comment on the line above it:
//
//	// Only some events matter here.
//	switch e := ev.(type) {
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"log"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	eventFolder = "cupti/event"
	optOut      = "Only some events matter here."
)

func main() {
	problems, err := check(os.DirFS("."))
	if err != nil {
		log.Fatal(err)
	}
	for _, problem := range problems {
		fmt.Println(problem)
	}
	if len(problems) > 0 {
		os.Exit(1)
	}
}

// switches sums up the type switches of one package that have not opted out.
type switches struct {
	places []string
	named  []string
}

// check returns one line for each package that misses an event.
func check(project fs.FS) (problems []string, err error) {
	var declared []string
	byFolder := map[string]switches{}
	positions := token.NewFileSet()
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(project, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(positions, name, source, parser.ParseComments)
		if err != nil {
			return err
		}
		folder := path.Dir(name)
		if folder == eventFolder {
			declared = append(declared, eventTypes(file)...)
		}
		byFolder[folder] = addSwitches(byFolder[folder], positions, file)
		return nil
	})
	if err == nil && len(declared) == 0 {
		err = fmt.Errorf("found no events in %s; run this in the project's root", eventFolder)
	}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		s := byFolder[folder]
		missed := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return slices.Contains(s.named, name) })
		if len(s.places) > 0 && len(missed) > 0 {
			problems = append(problems, fmt.Sprintf("%s: no case for %s; add one, or put the comment %q above the switch",
				strings.Join(s.places, ", "), strings.Join(missed, ", "), optOut))
		}
	}
	return problems, err
}

// eventTypes returns the names of the structs that embed Header.
func eventTypes(file *ast.File) (names []string) {
	isHeader := func(f *ast.Field) bool {
		name, ok := f.Type.(*ast.Ident)
		return ok && f.Names == nil && name.Name == "Header"
	}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.TypeSpec)
		if !ok {
			continue
		}
		s, ok := spec.Type.(*ast.StructType)
		if ok && slices.ContainsFunc(s.Fields.List, isHeader) {
			names = append(names, spec.Name.Name)
		}
	}
	return names
}

func addSwitches(s switches, positions *token.FileSet, file *ast.File) switches {
	optedOut := map[int]bool{}
	for _, comment := range file.Comments {
		if strings.Contains(comment.Text(), optOut) {
			optedOut[positions.Position(comment.End()).Line+1] = true
		}
	}
	for node := range ast.Preorder(file) {
		statement, ok := node.(*ast.TypeSwitchStmt)
		if !ok {
			continue
		}
		at, named := positions.Position(statement.Pos()), namedEvents(statement)
		if len(named) > 0 && !optedOut[at.Line] {
			s.places = append(s.places, fmt.Sprintf("%s:%d", at.Filename, at.Line))
			s.named = append(s.named, named...)
		}
	}
	return s
}

// namedEvents returns the X of each case *event.X.
func namedEvents(statement *ast.TypeSwitchStmt) (names []string) {
	for _, clause := range statement.Body.List {
		for _, expression := range clause.(*ast.CaseClause).List {
			name, ok := strings.CutPrefix(types.ExprString(expression), "*event.")
			if ok {
				names = append(names, name)
			}
		}
	}
	return names
}
