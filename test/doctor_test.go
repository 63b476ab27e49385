package test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestDoctorGivesTheFixForEachFailure(t *testing.T) {
	home := t.TempDir()
	if err := os.Rename(testkit.Compile(t, "testdata/faulty_libcuda.c", "-shared", "-fPIC"), home+"/libcuda.so.1"); err != nil {
		t.Fatal(err)
	}
	library, tooNew := faultyCUPTI(t, home+"/cuda/lib64", 0), faultyCUPTI(t, home+"/new", 15)
	const fix = `.*\n +fix: .*`
	for _, c := range []struct{ variable, flag, shows string }{
		{"CUDA_FAULT=cuDriverGetVersion 34", "", `FAIL  driver .*error 34` + fix + `stub`},
		{"CUDA_FAULT=version 11080", "", `FAIL  driver .*CUDA 11.8` + fix + `CUDA 12`},
		{"CUDA_FAULT=cuInit 803", "", `FAIL  driver .*cuInit` + fix + `reboot`},
		{"CUDA_FAULT=cuInit -1", "", `FAIL  driver .*crashed` + fix + `dmesg`},
		{"CUDA_FAULT=cuInit 100", "", `ok    driver .*\nFAIL  devices` + fix + `CUDA_VISIBLE_DEVICES is "9"`},
		{"CUDA_FAULT=cuDevicePrimaryCtxRetain 46", "", `FAIL  devices` + fix + `exclusive(?s:.*)skip  CUPTI .*by way of CUDA_HOME`},
		{"CUDA_FAULT=injection 1", "", `FAIL  CUPTI .*did not load` + fix + `setuid`},
		{"FAULT=", "", `2 GPUs: stand-in(?s:.*)ok    CUPTI .*` + regexp.QuoteMeta(library) + `, by way of CUDA_HOME.*\nFAIL  kernel .*did not report` + fix + `--cupti`},
		{"LD_LIBRARY_PATH=" + home + ":" + filepath.Dir(tooNew), "", `ok    CUPTI .*by way of CUDA_HOME, since the one in .*/new does not suit`},
		{"FAULT=", "--cupti=" + tooNew, `FAIL  CUPTI .*error 15` + fix + `update the driver`},
		{"FAULT=", "--cupti=" + home, `FAIL  CUPTI .*no libcupti.so` + fix + `name the file`},
		{"XDG_STATE_HOME=/dev/null/state", "", `warn  storage` + fix + `XDG_STATE_HOME`},
		{"FAULT=", "--endpoint=ftp://localhost", `FAIL  collector` + fix + `http://host:4317`},
		{"FAULT=", "--endpoint=" + testkit.FreeAddresses(t, 1)[0], `FAIL  collector` + fix + `check that it runs`},
	} {
		env := []string{
			"LD_LIBRARY_PATH=" + home, "CUDA_HOME=" + home + "/cuda", "CUDA_VISIBLE_DEVICES=9", "CUDA_FAULT=", "VIRTUAL_ENV=", "CONDA_PREFIX=", c.variable,
		}
		r := cliWith(t, env, strings.Fields("doctor --endpoint=none "+c.flag)...)
		r.Prints(t, c.shows)
		if r.State.ExitCode() != 1 || strings.Contains(r.Stdout, "\x1b") {
			t.Errorf("%+v: %v, %q", c, r.State, r.Stdout)
		}
	}
	cliWith(t, []string{"XDG_CACHE_HOME=" + t.TempDir(), "CC=none"}, "doctor", "--endpoint=none").Prints(t, `FAIL  ranges`+fix+`C compiler`)
}

func TestDoctorTriesTheCollector(t *testing.T) {
	c := testkit.NewCollector(t)
	cli(t, "doctor", "--endpoint", c.GRPC).Prints(t, `ok    ranges`, `ok    collector`)
	service := c.Spans().One(t, "gpuspan doctor").Resource["service.name"]
	if service != "gpuspan-doctor" {
		t.Errorf("the service is %v", service)
	}
	c.SetAnswer(func(context.Context) (*collectorpb.ExportTracePartialSuccess, error) {
		return nil, status.Error(codes.Unauthenticated, "who is hunter2?")
	})
	r := cliWith(t, []string{"OTEL_EXPORTER_OTLP_HEADERS=key=hunter2"}, "doctor", "-q", "--endpoint", c.GRPC)
	r.Prints(t, `FAIL  collector.*\n +fix: .*HEADERS`)
	if strings.Contains(r.Stdout, "hunter2") || strings.Contains(r.Stdout, "ok  ") {
		t.Errorf("it printed\n%s", r.Stdout)
	}
}

func TestDoctorIsNotFooledByAWebPageAndNamesIgnoredVariables(t *testing.T) {
	page := testkit.ServeHTTP(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Jaeger UI</html>")) })
	cliWith(t, []string{"OTEL_EXPORTER_OTLP_TIMEOUT=10s", "OTEL_RESOURCE_ATTRIBUTES=junk"}, "doctor", "--protocol=http", "--endpoint", page).
		Prints(t, `warn  collector .*TIMEOUT="10s"`, `warn  collector .*"junk"`, `FAIL  collector .*not OTLP.*\n +fix: +name the OTLP receiver`)
}
