// Package testkit has what the tests of several packages share.
package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Missing skips the test, or fails it in CI, where every tool must be there.
func Missing(t testing.TB, what, cure string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", what, cure)
	}
	t.Skipf("%s is missing: %s", what, cure)
}

// ToolsFolder returns where tools/install puts its tools.
func ToolsFolder() string {
	folder := os.Getenv("GPUSPAN_TOOLS")
	if folder != "" {
		return folder
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "gpuspan-tools")
}

// Tool returns the path of a file that `tools/install group` provides.
func Tool(t testing.TB, group, path string) string {
	t.Helper()
	path = filepath.Join(ToolsFolder(), path)
	if _, err := os.Stat(path); err != nil {
		Missing(t, path, "run tools/install "+group)
	}
	return path
}

// Headers returns the folder of NVIDIA's headers for a CUDA release.
func Headers(t testing.TB, release string) string {
	t.Helper()
	return Tool(t, "headers", "cuda-"+release+"/targets/x86_64-linux/include")
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, "install it")
	}
	return path
}

// Compile builds a C or C++ file, and returns the result's path.
func Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	compiler := "cc"
	if strings.HasSuffix(source, ".cc") {
		compiler = "c++"
	}
	output := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	args := append([]string{"-O1", "-Wall", "-Werror", "-pthread", "-o", output, source}, flags...)
	if text, err := exec.Command(Program(t, compiler), append(args, "-ldl")...).CombinedOutput(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, text)
	}
	return output
}

// compiled holds the paths that CompileOnce has built.
var compiled sync.Map

// CompileOnce builds a C or C++ file against NVIDIA's headers, unless it has done so before, and
// returns the program's path. The program lies in folder, which must outlast the tests that share it.
func CompileOnce(t testing.TB, folder, source string) string {
	t.Helper()
	path := filepath.Join(folder, strings.TrimSuffix(filepath.Base(source), filepath.Ext(source)))
	if _, done := compiled.Load(path); done {
		return path
	}
	if err := os.Rename(Compile(t, source, "-isystem", Headers(t, "13.2")), path); err != nil {
		t.Fatal(err)
	}
	compiled.Store(path, true)
	return path
}
