package display

import "testing"

func TestPathsAreAsShortAsTellsThemApart(t *testing.T) {
	want := map[string]string{
		"/home/a/train.py": "train.py", "/home/a/vision/model.py": "vision/model.py", "/home/a/text/model.py": "text/model.py",
		"/home/a/text/__init__.py": "text/__init__.py", "/venv/site-packages/torch/optim/adam.py": "torch/optim/adam.py",
		"/x/util.c": "/x/util.c", "x/util.c": "x/util.c", "<string>": "<string>", "": "",
	}
	var paths Paths
	for file := range want {
		paths.Add(file)
	}
	for file, short := range want {
		got := paths.Short(file)
		if got != short {
			t.Errorf("%q became %q", file, got)
		}
	}
}

func TestOnlyAGoFunctionLosesItsFolders(t *testing.T) {
	for name, want := range map[string]string{
		"github.com/gpuspan/gpuspan/examples/internal/cuda.gpu.Download": "cuda.gpu.Download",
		"net/http.(*conn).serve":     "http.(*conn).serve",
		"gopkg.in/yaml%2ev3.Marshal": "yaml%2ev3.Marshal",
		"main.run":                   "main.run", "operator/": "operator/", "Vec::operator/=": "Vec::operator/=", "jit(step)/a/b.c": "jit(step)/a/b.c",
	} {
		got := Function(name)
		if got != want {
			t.Errorf("%q became %q", name, got)
		}
	}
}
