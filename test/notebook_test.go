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
	oldNVTX := testkit.Tool(t, "headers", "nvtx-12.4/lib/libnvToolsExt.so.1")
	cuda := testkit.Compile(t, "testdata/faulty_libcuda.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
	packages, err := filepath.Abs("../python")
	if err != nil {
		t.Fatal(err)
	}
	cmd := testkit.Command(t, python, "-B", "testdata/notebook.py", folder, library, oldNVTX, faultyCUPTI(t, folder, 0), cuda)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+packages, "PYTHONDONTWRITEBYTECODE=1", "IPYTHONDIR="+folder, "JUPYTER_RUNTIME_DIR="+folder,
		"PATH="+filepath.Dir(python)+":"+filepath.Dir(gpuspan)+":"+os.Getenv("PATH"))
	r := testkit.Run(t, cmd).Succeeded(t)
	t.Log(r.Stdout)
	r.Prints(t, "(?m)^checked$")
}
