package install

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestGoInstallFromAGitURLNeedsNoCheckoutAndCompilesOnce(t *testing.T) {
	folder := t.TempDir()
	sh(t, `cd "$1"; git clone -q "$2" source; (cd source; GOBIN=$1 go install -trimpath ./cmd/gpuspan); rm -rf source`, folder, origin)
	program, env := ranges(t, "cc"), []string{"XDG_CACHE_HOME=" + t.TempDir()}
	for _, cc := range []string{"CC=cc", "CC=none"} {
		testkit.Trace(t, folder+"/gpuspan", append(env, cc), program).Succeeded(t).Spans.WantForest(t, forest)
	}
}

// module builds a user's module that imports gpuspan, as docs/go.md describes, and returns its folder.
func module(t *testing.T, main string) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "main.go"), []byte(main), 0o600); err != nil {
		t.Fatal(err)
	}
	sh(t, `cd "$1"; go mod init example.com/user; cp "$2/go.sum" .
		go mod edit -require github.com/gpuspan/gpuspan@v0.0.0 -replace "github.com/gpuspan/gpuspan=$2"
		go build -mod=mod -trimpath`, folder, clone)
	return folder
}

func TestImportingNVTXCompilesNeitherGRPCNorTheSDK(t *testing.T) {
	folder := module(t, "package main\nimport \"github.com/gpuspan/gpuspan/nvtx\"\nfunc main() { nvtx.Mark(\"here\") }\n")
	packages := sh(t, `cd "$1"; go list -deps -f '{{if not .Standard}}{{.ImportPath}}{{end}}'`, folder)
	packages.Prints(t, "gpuspan/nvtx\n", "otel/trace\n")
	for name := range strings.FieldsSeq(packages.Stdout) {
		if regexp.MustCompile(`grpc|protobuf|/sdk|otlp|gpuspan/(cupti|exporter|agent)`).MatchString(name) {
			t.Errorf("it compiles %s", name)
		}
	}
	sh(t, `cd "$1"; CGO_ENABLED=0 go run -trimpath .`, folder)
}
