package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestNotebookTracesCellsOfARunningKernel(t *testing.T) {
	t.Parallel()
	python, folder := testkit.Tool(t, "notebook", "notebook/bin/python"), t.TempDir()
	library := testkit.Compile(t, "testdata/annotate.c", "-shared", "-fPIC", "-s", "-I"+testkit.Headers(t, "13.2"))
	driver := testkit.Compile(t, "testdata/faulty_libcuda.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
	packages, err := filepath.Abs("../python")
	if err != nil {
		t.Fatal(err)
	}
	cmd := testkit.Command(t, python, "-B", "testdata/notebook.py", folder, library, faultyCUPTI(t, folder, 0), driver)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+packages, "PYTHONDONTWRITEBYTECODE=1", "IPYTHONDIR="+folder, "JUPYTER_RUNTIME_DIR="+folder,
		"PATH="+filepath.Dir(python)+":"+filepath.Dir(gpuspan)+":"+os.Getenv("PATH"))
	r := testkit.Run(t, cmd).Succeeded(t)
	t.Log(r.Stdout)
	r.Prints(t, "(?m)^checked$")
}
