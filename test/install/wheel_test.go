package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// venv returns the folder of a new, empty Python environment.
func venv(t *testing.T) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "my env")
	sh(t, `"$1" -m venv --without-pip "$2"`, testkit.Tool(t, "pythons", "python-3.10/bin/python"), folder)
	return folder
}

// builder returns a Python that has pip and the build backends, so that nothing is fetched.
func builder(t *testing.T) string { return testkit.Tool(t, "wheel", "wheel/bin/python") }

func install(t *testing.T, environment, wheels string) {
	t.Helper()
	sh(t, `env PATH= "$1" -m pip --python "$2/bin/python" install --no-index --no-cache-dir --no-compile $3`, builder(t), environment, wheels)
}

// checkInstalled uses an environment with nothing else on PATH, so with no Go and no compiler.
func checkInstalled(t *testing.T, environment string) {
	t.Helper()
	folder := t.TempDir()
	const program = "import gpuspan\nfor _ in 1, 2:\n with gpuspan.range('step'), gpuspan.range('forward'): gpuspan.mark('done')\n"
	if err := os.WriteFile(folder+"/train.py", []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	gpuspan, env := environment+"/bin/gpuspan", []string{"PATH=" + environment + "/bin", "CC=none", "XDG_CACHE_HOME=" + folder}
	testkit.Trace(t, gpuspan, env, "-o", folder+"/run", "--", "python", folder+"/train.py").Succeeded(t).Spans.WantForest(t, forest)
	sh(t, `head -c 4 "$1"; ls "$2"/lib/*/site-packages/gpuspan/py.typed`, gpuspan, environment).Prints(t, "^\x7fELF")
	sh(t, `cd "$1"; env PATH= "$2/bin/python" -c 'import gpuspan; print(*gpuspan.load("run").events["name"])'`, folder, environment).
		Prints(t, "^step forward done step forward done\n")
}

func TestWheelAloneTracesPython(t *testing.T) {
	unpack(t, "amd64")
	environment := venv(t)
	install(t, environment, "--find-links dist gpuspan")
	checkInstalled(t, environment)
	sh(t, `"$1/bin/python" -c 'import gpuspan_otel' 2>&1 || true`, environment).Prints(t, "pip install opentelemetry-api")
}

func TestInstalledWheelTracesANotebooksCell(t *testing.T) {
	unpack(t, "amd64")
	environment := filepath.Join(t.TempDir(), "my env")
	sh(t, `"$1" -m venv --without-pip --system-site-packages "$2"`, testkit.Tool(t, "notebook", "notebook/bin/python"), environment)
	install(t, environment, "--find-links dist gpuspan")
	// Jupyter often starts a kernel by its path, without the environment's folder on PATH.
	sh(t, `script="$PWD/test/install/testdata/notebook.py"; cd "$2"
		env PATH= HOME="$2" XDG_CACHE_HOME="$2" "$1/bin/python" "$script"`, environment, t.TempDir()).
		Prints(t, "^step forward done step forward done\n$")
}

func TestEachWheelHoldsTheExecutableOfItsArchive(t *testing.T) {
	for arch, machine := range map[string]string{"amd64": "x86_64", "arm64": "aarch64"} {
		sh(t, `"$1" -m zipfile -e dist/gpuspan-*-py3-none-manylinux_2_28_$2.whl "$3"; cmp "$3"/*.data/scripts/gpuspan "$4"
			grep "$2.whl" dist/SHA256SUMS; ls "$3"/*.dist-info/*/LICENSE "$3"/*.dist-info/*/THIRD_PARTY_LICENSES`,
			builder(t), machine, t.TempDir(), unpack(t, arch))
	}
}

func TestPipBuildsFromAGitURL(t *testing.T) {
	const build = `"$1" -m pip wheel --no-index --no-cache-dir --no-build-isolation --wheel-dir "$2" "git+$3"`
	environment, wheels := venv(t), t.TempDir()
	sh(t, `export CFLAGS=-O0; `+build, builder(t), wheels, origin) // the optimiser would take several seconds
	install(t, environment, wheels+"/*.whl")
	checkInstalled(t, environment)
}

func TestBuildingWithoutGoSaysWhatToInstall(t *testing.T) {
	sh(t, `ln -s "$(command -v git)" "$2"; env PATH="$2" "$1" -B -m hatchling build --target wheel --directory "$2" 2>&1 || true`, builder(t), t.TempDir()).
		Prints(t, "needs go, which is not on PATH. Install Go")
}

func TestPythonFolderInstallsWithoutGo(t *testing.T) {
	sh(t, `cp -r python "$2/source"; cd "$2"
		env PATH= "$1" -m pip install --no-index --no-cache-dir --no-build-isolation --no-deps --target site ./source
		PYTHONPATH=site "$1" -c 'import gpuspan_otel; print(gpuspan_otel.traced(abs)(-1))'; cat site/*.dist-info/METADATA`,
		testkit.Tool(t, "python", "python/bin/python"), t.TempDir()).Prints(t, "(?m)^1$", "Name: gpuspan-otel", "Requires-Dist: opentelemetry-api")
}
