package core

import (
	"debug/elf"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A part is what the symbols of one C file's object say about that file.
type part struct {
	defines, uses   []string // external symbols
	variables       []string // writable, and visible to other parts
	functionStatics []string // writable
}

// compileParts compiles each C file in folder, and returns the parts by their files' names.
// It does not optimise, so that every call and variable in the source leaves a symbol.
func compileParts(t *testing.T, folder string) map[string]part {
	t.Helper()
	folder, err := filepath.Abs(folder)
	if err != nil {
		t.Fatal(err)
	}
	sources, err := filepath.Glob(filepath.Join(folder, "*.c"))
	if err != nil {
		t.Fatal(err)
	}
	cc := exec.Command("cc", append([]string{"-std=gnu11", "-O0", "-fPIC", "-fno-common", "-c"}, sources...)...)
	cc.Dir = t.TempDir()
	if output, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	parts := map[string]part{}
	for _, source := range sources {
		name := strings.TrimSuffix(filepath.Base(source), ".c")
		parts[name] = readPart(t, filepath.Join(cc.Dir, name+".o"))
	}
	return parts
}

func readPart(t *testing.T, object string) part {
	t.Helper()
	f, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	symbols, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	var p part
	for _, s := range symbols {
		external := elf.ST_BIND(s.Info) != elf.STB_LOCAL
		switch {
		case s.Section == elf.SHN_UNDEF:
			p.uses = append(p.uses, s.Name)
		case external:
			p.defines = append(p.defines, s.Name)
			if isVariable(f, s) {
				p.variables = append(p.variables, s.Name)
			}
		case isVariable(f, s) && strings.Contains(s.Name, "."):
			// GCC names a function's static "name.1", and Clang names it "function.name".
			p.functionStatics = append(p.functionStatics, s.Name)
		}
	}
	return p
}

// isVariable reports whether s is data that the program can change. Constants that hold addresses
// are in .data.rel.ro, which only the loader writes.
func isVariable(f *elf.File, s elf.Symbol) bool {
	if elf.ST_TYPE(s.Info) != elf.STT_OBJECT || int(s.Section) >= len(f.Sections) {
		return false
	}
	section := f.Sections[s.Section]
	return section.Flags&elf.SHF_WRITE != 0 && !strings.HasPrefix(section.Name, ".data.rel.ro")
}

// findCircle returns a list of parts in which each uses the next and the last is the first again.
// It returns nil if there is no such list.
func findCircle(parts map[string]part) []string {
	owners := map[string]string{}
	for name, p := range parts {
		for _, symbol := range p.defines {
			owners[symbol] = name
		}
	}
	cleared := map[string]bool{}
	var visit func(path []string, name string) []string
	visit = func(path []string, name string) []string {
		start := slices.Index(path, name)
		if start >= 0 {
			return append(path[start:], name)
		}
		if cleared[name] {
			return nil
		}
		for _, symbol := range parts[name].uses {
			circle := visit(append(path, name), owners[symbol]) // libc's symbols lead nowhere
			if circle != nil {
				return circle
			}
		}
		cleared[name] = true
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		circle := visit(nil, name)
		if circle != nil {
			return circle
		}
	}
	return nil
}

func TestPartsKeepTheirStateAndFormNoCircle(t *testing.T) {
	parts := compileParts(t, ".")
	circle := findCircle(parts)
	if circle != nil {
		t.Errorf("these parts use each other in a circle: %s", strings.Join(circle, " -> "))
	}
	variables := map[string][]string{}
	for name, p := range parts {
		if p.functionStatics != nil {
			t.Errorf("%s.c keeps state in functions' statics: %v", name, p.functionStatics)
		}
		if p.variables != nil {
			variables[name] = slices.Sorted(slices.Values(p.variables))
		}
	}
	// The hot paths of ranges and launches read these without a call.
	// Any other variable must be static.
	want := map[string][]string{
		"clock":          {"gs_clock_lead"},
		"gpu_attachment": {"gs_private_attachment"},
		"gpu_capture":    {"gs_private_capture"},
		"gpu_switches":   {"gs_private_callbacks"},
		"guest_records":  {"gs_private_guest_kinds"},
		"names":          {"gs_domains"},
		"nvtx_forward":   {"gs_has_second_tool"},
		"segment":        {"gs_chunk_count", "gs_current_segment", "gs_uses_tsc"},
		"stacks":         {"gs_private_all_stacks", "gs_private_stacks_on"},
		"thread":         {"gs_thread_buckets", "gs_tid_offset"},
		"writer":         {"gs_epoch"},
	}
	if diff := cmp.Diff(want, variables); diff != "" {
		t.Errorf("the variables that are not static (-want +got):\n%s", diff)
	}
}

func TestTheCheckOfPartsFindsEachFault(t *testing.T) {
	parts := compileParts(t, "testdata/circle")
	circle := findCircle(parts)
	if !slices.Equal(circle, []string{"ping", "pong", "ping"}) {
		t.Errorf("the circle is %v", circle)
	}
	ping, pong := parts["ping"], parts["pong"]
	if len(ping.functionStatics) != 1 || len(ping.variables) != 0 {
		t.Errorf("ping.c has %+v", ping)
	}
	if len(pong.functionStatics) != 0 || !slices.Equal(pong.variables, []string{"shared"}) {
		t.Errorf("pong.c has %+v", pong)
	}
}
