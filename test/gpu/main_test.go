//go:build gpu

// Package gpu tests gpuspan on a real GPU. It needs nvcc, and python3 with PyTorch, transformers,
// Triton, JAX, flax, optax, CuPy, numba-cuda and opentelemetry-sdk.
// `make gpu-suite` builds it into one file, which runs beside gpuspan on a machine without Go.
package gpu

import (
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspan/gpuspan/examples"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/python"
)

//go:embed programs
var programs embed.FS

var (
	keep = flag.String("recordings", "", "keep the recordings that test/testdata holds in this `folder`")

	binaries string // the folder of this program
	work     string // has the sources, and what is built from them
	built    sync.Map
)

func TestMain(m *testing.M) {
	flag.Parse()
	testkit.CommandLimit += *soak
	testkit.CleanEnvironment()
	self, err := os.Executable()
	binaries = filepath.Dir(self)
	if err == nil {
		work, err = os.MkdirTemp("", "gpuspan-gpu-")
	}
	if err = errors.Join(err, os.CopyFS(work, programs), os.CopyFS(work, examples.Sources), os.CopyFS(work, python.Source)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(work)
	// Without this, the suite would leave files in the user's state folder, or as root in /var/lib.
	_ = os.Setenv("XDG_STATE_HOME", filepath.Join(work, "state"))
	m.Run()
}

// needGPU returns the first GPU's UUID and model.
func needGPU(t *testing.T) (uuid, model string) {
	t.Helper()
	out, err := exec.Command("nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader", "--id=0").Output()
	if err != nil {
		t.Skipf("no GPU: nvidia-smi: %v", err)
	}
	uuid, model, _ = strings.Cut(strings.TrimSpace(string(out)), ", ")
	return uuid, model
}

// compile starts to build a CUDA program, unless that has been done. It returns a function that waits for the build.
func compile(source string) func() error {
	build, known := built.LoadOrStore(source, sync.OnceValue(func() error {
		path := filepath.Join(work, source)
		out, err := exec.Command("nvcc", "-O2", "-g", "-arch=native", "-o", strings.TrimSuffix(path, ".cu"), path, "-lcuda", "-ldl").CombinedOutput()
		if err != nil {
			return fmt.Errorf("compiling %s: %w\n%s", source, err, out)
		}
		return nil
	}))
	wait := build.(func() error)
	if !known {
		go func() { _ = wait() }() // whoever needs the program gets the error
	}
	return wait
}

func nvcc(t *testing.T, source string) string {
	t.Helper()
	needGPU(t)
	// The first test that needs a program has all of them built side by side.
	sources, _ := fs.Glob(programs, "programs/*.cu")
	for _, other := range sources {
		compile(other)
	}
	output := filepath.Join(work, strings.TrimSuffix(source, ".cu"))
	if err := compile(source)(); err != nil {
		t.Fatal(err)
	}
	return output
}

// trace runs a command under gpuspan, and returns its spans without the waits and loads.
func trace(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	r := traceAll(t, args...)
	r.Spans = r.Spans.WithoutStalls()
	return r
}

func traceAll(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	r := testkit.Trace(t, filepath.Join(binaries, "gpuspan"), nil, args...)
	t.Log("\n" + r.Stderr)
	r.Spans.Check(t, testkit.BatchingCallers()...)
	return r
}

// recordAs returns the flag that keeps a recording, if that was asked for.
func recordAs(name string) string {
	if *keep == "" {
		return "--output="
	}
	return "--output=" + filepath.Join(*keep, name+".gpuspan")
}
