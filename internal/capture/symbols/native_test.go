package symbols

import (
	"debug/elf"
	"os"
	"path/filepath"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// Whole stacks are tested in package cupti, on running programs.

func TestWhichBinariesAreLibraries(t *testing.T) {
	conda := t.TempDir()
	if err := os.Mkdir(conda+"/conda-meta", 0o755); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"/usr/lib/x86_64-linux-gnu/libc.so.6":                     true,
		"/usr/local/cuda-13.0/targets/x86_64-linux/lib/libnew.so": true,
		"/run/nvidia/driver/libcuda.so.580.65.06":                 true,
		"/home/u/libtorch/lib/libtorch_cuda.so":                   true,
		"/home/u/.venv/lib/python3.12/site-packages/a/_b.so":      true,
		"/usr/bin/python3.12":                                     true,
		"/home/u/python/bin/python3.13t":                          true,
		conda + "/lib/libfaiss.so":                                true,
		"/usr/local/bin/server":                                   false,
		"/home/u/solver/lib/libcuda_solver.so":                    false,
		"/home/u/solver/libcore.so":                               false,
	} {
		if isLibrary(path) != want {
			t.Errorf("isLibrary(%q) is %v", path, !want)
		}
	}
}

func TestWhichSourcesAreTheUsersOwn(t *testing.T) {
	for path, want := range map[string]bool{
		"/usr/include/c++/12/bits/stl_algo.h":                             false,
		"/opt/gcc/include/c++/15/vector":                                  false,
		"/sdk/targets/x86_64-linux/include/cccl/thrust/sort.h":            false,
		"/sdk/include/cuda_runtime.h":                                     false,
		"/src/third_party/nvtx3/nvtxDetail/nvtxImplCore.h":                false,
		"/tmp/tmpxft_00000aa9_00000000-6_loop.cudafe1.stub.c":             false,
		"/rustc/59807616e1fa/library/core/src/ptr/mod.rs":                 false,
		"/home/u/.cargo/registry/src/index/cudarc-0.17.0/src/driver.rs":   false,
		"/home/u/go/pkg/mod/example.com/cuda@v0.0.0-2026-abcdef/launch.c": false,
		"/usr/src/app/main.cu":                                            true,
		"/home/u/solver/include/solver.h":                                 true,
		"/home/u/cuda/thrust_demo.cu":                                     true,
	} {
		if isOwnSource(path) != want {
			t.Errorf("isOwnSource(%q) is %v", path, !want)
		}
	}
}

func TestWhichGoIsTheUsersOwn(t *testing.T) {
	for _, c := range []struct {
		root, function, file string
		want                 bool
	}{
		{"/go/src/", "net/http.(*conn).serve", "/go/src/net/http/server.go", false},
		{"/go/src/", "example.com/cuda.Launch", "/mod/example.com/cuda@v1.2.0/cuda.go", false},
		{"/go/src/", "example.com/cuda.Launch", "/app/vendor/example.com/cuda/cuda.go", false},
		{"/go/src/", "main._Cfunc_launch", "_cgo_gotypes.go", false},
		{"/go/src/", "sibling.Run", "/projects/sibling/run.go", true},
		{"", "net/http.(*conn).serve", "net/http/server.go", false},
		{"", "example.com/cuda.Launch", "example.com/cuda@v1.2.0/cuda.go", false},
		{"", "app/model.Run", "app/model/run.go", true},
		{"", "main.main", "example.com/app@v1.0.0/main.go", true},
	} {
		table := goTable{root: c.root, module: "app"}
		if table.isOwn(c.function, c.file) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestFunctionsHaveShortNames(t *testing.T) {
	for symbol, want := range map[string]string{
		"_ZN7physics6SolverIiE4stepEi":              "physics::Solver::step",
		"_ZN6Solver4nameB5cxx11Ev.isra.0.cold":      "Solver::name",
		"_ZZ4mainENKUlvE_clEv":                      "main::{lambda()#1}::operator()",
		"step.constprop.0":                          "step",
		"_ZN6solver4main17h0123456789abcdefE":       "solver::main",
		"_RINvCs1234_6solver4stepmE":                "solver::step",
		"_ZN6solver3run17h0123456789abcdefE.llvm.1": "solver::run",
	} {
		got := functionName(symbol, "")
		if got != want {
			t.Errorf("%s is %q, want %q", symbol, got, want)
		}
	}
}

// sample builds a small library, and returns it with the offset of a byte in its function.
func sample(t testing.TB) (file File, offset uint64) {
	source := filepath.Join(t.TempDir(), "sample.c")
	code := "void g(void); static inline void inner(void) { g(); } void f(void) { inner(); g(); }"
	if err := os.WriteFile(source, []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	path := testkit.Compile(t, source, "-g", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,norelro")
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	return fileAt(t, path), f.Section(".text").Offset + 8
}

func fileAt(t testing.TB, path string) File {
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return identify(path, info)
}

func TestAReaderInAHurryDoesNotWaitForAFile(t *testing.T) {
	file, offset := sample(t)
	hurry := true
	space := NewAddressSpace(0, []Mapping{{Start: 0, End: 1 << 20, File: file}}, func() bool { return hurry })
	turn <- struct{}{} // as if another file were taking for ever
	got := space.Unwind(&Snapshot{PC: offset + 1})
	<-turn
	if got != (Unwound{}) {
		t.Errorf("got %+v", got)
	}
	hurry = false
	space.Unwind(&Snapshot{PC: offset + 1})
	if len(space.path) != 1 || space.path[0].frames[0].Function != "inner" {
		t.Errorf("the next stack has %+v", space.path)
	}
}

func TestAFileIsReadInTheBackgroundOncePatienceIsSpent(t *testing.T) {
	file, offset := sample(t)
	setPatience := func(to time.Time) {
		shared.Lock()
		defer shared.Unlock()
		shared.patience = to
	}
	setPatience(time.Now().Add(time.Hour))
	defer setPatience(time.Time{})
	p, ready := findPlace(placeKey{file, offset}, 0, nil)
	if ready {
		t.Fatal("it waited")
	}
	testkit.Eventually(t, "the place", func() bool {
		p, ready = findPlace(placeKey{file, offset}, 0, nil)
		return ready
	})
	if p == nil || len(p.frames) != 2 {
		t.Errorf("got %+v", p)
	}
}

func TestAFileThatIsEmptiedWhileOpenGivesNothing(t *testing.T) {
	file, offset := sample(t)
	never := func() bool { return false }
	before, _ := findPlace(placeKey{file, offset}, 0, never)
	if err := os.Truncate(file.Path, 0); err != nil {
		t.Fatal(err)
	}
	after, ready := findPlace(placeKey{file, offset + 1}, 0, never)
	if before == nil || after != nil || !ready {
		t.Errorf("got %+v, and then %+v", before, after)
	}
}

func FuzzBinary(f *testing.F) {
	file, offset := sample(f)
	f.Add([]byte(testkit.ReadFile(f, file.Path)), offset, make([]byte, 64))
	path := filepath.Join(f.TempDir(), "fuzzed")
	f.Fuzz(func(t *testing.T, content []byte, offset uint64, stack []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		var open files
		defer open.closeAll()
		p := open.place(placeKey{fileAt(t, path), offset}, 0)
		if p == nil {
			return
		}
		var regs registers
		regs.set(spRegister, 0)
		p.rule.toCaller(&regs, &Memory{Bytes: stack})
		for _, f := range assemble([]*place{{frames: p.frames}, p}, false).Stack.Frames {
			if !utf8.ValidString(f.Function + f.File) {
				t.Fatalf("got %+v", f)
			}
		}
	})
}
