package test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func cliWith(t *testing.T, env []string, args ...string) testkit.Result {
	t.Helper()
	cmd := testkit.Command(t, gpuspan, args...)
	cmd.Env = append(cmd.Env, env...)
	return testkit.Run(t, cmd)
}

func TestTyposGetASuggestion(t *testing.T) {
	for typed, meant := range map[string]string{
		"reprot":                   "gpuspan report?",
		"sh -c true":               "gpuspan run -- sh?",
		"testdata/jax.gpuspan":     "gpuspan report testdata/jax.gpuspan?",
		"rnu":                      "gpuspan run?",
		"status":                   "gpuspan ctl status?",
		"help reprot":              "gpuspan report?",
		"completion basj":          "gpuspan completion bash?",
		"ctl stats":                "gpuspan ctl status?",
		"run --max-overhed 1 true": "--max-overhead?",
		"run -endpoint=x true":     "--endpoint?",
		"report --quite":           "--quiet?",
		"export --max-trace=1":     "--max-trace-duration or --max-trace-spans?",
	} {
		r := cli(t, strings.Fields(typed)...)
		r.Says(t, "did you mean "+meant)
		if r.State.ExitCode() != 2 {
			t.Errorf("%s: %v", typed, r.State)
		}
	}
	cliWith(t, []string{"GPUSPAN_SERVCE=x"}, "run", "--endpoint=none", "--Max_Trace_Spans=5", "true").Succeeded(t).Says(t, "did you mean GPUSPAN_SERVICE?")
}

func TestVariablesStandForFlags(t *testing.T) {
	c, recording := testkit.NewCollector(t), filepath.Join(t.TempDir(), "run.gpuspan")
	env := []string{
		"GPUSPAN_ENDPOINT=" + c.GRPC, "GPUSPAN_SERVICE=loses", "GPUSPAN_JOB_ID= 7 ", "GPUSPAN_QUIET=Yes", "GPUSPAN_PAUSED=off", "GPUSPAN_BUFFER_MIB=",
		"GPUSPAN_EXCLUDE_NAME=start *\npush W*", "GPUSPAN_OUTPUT=" + recording, "OTEL_EXPORTER_OTLP_ENDPOINT=ftp://loses",
	}
	r := cliWith(t, env, "run", "--service=wins", program(t, "nvtx.c"), "forms").Succeeded(t)
	c.Spans().WantForest(t, "push A(push Ex[mark A mark W mark Ex]) on the other thread alone")
	resource := c.Spans().One(t, "push A").Resource
	if resource["service.name"] != "wins" || resource["gpuspan.job.id"] != "7" || r.Stderr != "" {
		t.Errorf("got resource %v, and %q on stderr", resource, r.Stderr)
	}
	// Other commands follow the filters, and take neither the recording for their output nor the endpoint for a conflict.
	for _, format := range []string{"perfetto", "otlp-json"} {
		r = cliWith(t, env, "export", "--format", format, recording).Succeeded(t)
		r.Prints(t, "push Ex")
		if strings.Contains(r.Stdout, "start W") {
			t.Errorf("%s has what was filtered out", format)
		}
	}
}

func TestSwitchesTakeTheUsualWords(t *testing.T) {
	cli(t, "run", "--endpoint=none", "--paused=yes", "--quiet=off", program(t, "nvtx.c"), "simple").Succeeded(t).Says(t, "No NVTX ranges")
	cli(t, "report", "--json=no", "testdata/jax.gpuspan").Succeeded(t).Prints(t, "Kernels and copies")
}

func TestCollectorThatCannotBeReachedIsNamedWithTheCause(t *testing.T) {
	for _, protocol := range []string{"grpc", "http"} {
		flags := []string{"--endpoint", testkit.FreeAddresses(t, 1)[0], "--protocol", protocol}
		r := cli(t, append(append([]string{"run", "--exit-timeout=1"}, flags...), program(t, "nvtx.c"), "simple")...).Succeeded(t)
		r.Says(t, "sending to ", "connection refused", "NOT SENT")
		r.Lacks(t, "metrics")
		cli(t, append([]string{"doctor"}, flags...)...).Prints(t, `FAIL  collector .*connection refused`)
	}
	cliWith(t, []string{"OTEL_RESOURCE_ATTRIBUTES=junk"}, "doctor", "--endpoint", testkit.NewCollector(t).GRPC).Prints(t, `warn  collector .*key=value`)
}

func TestEveryFlagOfRunHasAVariable(t *testing.T) {
	for _, flag := range flagsOf(t, "run") {
		variable := "GPUSPAN_" + strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_"))
		cliWith(t, []string{variable + "X=1"}, "run").Says(t, "did you mean "+variable)
	}
}

func TestQuietStillSaysWhatWentWrong(t *testing.T) {
	library := faultyCUPTI(t, t.TempDir(), 0)
	r := testkit.Trace(t, gpuspan, []string{"FAULT=hang"}, "-q", "--cupti", library, program(t, "faulty_driver.c"), library)
	r.Says(t, "gpuspan: LOST: 4 events", "gpuspan: SUSPECT")
	r.Lacks(t, "ran for", "Sent")

	closed := testkit.FreeAddresses(t, 1)[0]
	cli(t, "--quiet", "run", "--endpoint", closed, "--exit-timeout=500ms", "true").Says(t, "gpuspan: NOT SENT: 1 span")

	page := filepath.Join(t.TempDir(), "page.html")
	r = cli(t, "report", "-q", "-o", page, "testdata/jax.gpuspan").Succeeded(t)
	if _, err := os.Stat(page); err != nil || r.Stderr != "" {
		t.Errorf("%v, and %q on stderr", err, r.Stderr)
	}
}

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	for variable, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		master, terminal := openTerminal(t)
		cmd := testkit.Command(t, gpuspan, "doctor", "--endpoint=none")
		cmd.Env, cmd.Stdout = append(cmd.Env, "TERM=xterm", variable), terminal
		_ = cmd.Run()
		terminal.Close()
		shown, _ := io.ReadAll(master)
		if strings.Contains(string(shown), "\x1b") != want || !strings.Contains(string(shown), "ranges") {
			t.Errorf("with %s it showed %q", variable, shown)
		}
	}
}

func TestShellsGetCompletions(t *testing.T) {
	script := cli(t, "completion", "bash").Succeeded(t).Stdout
	testkit.Run(t, testkit.Command(t, testkit.Program(t, "bash"), "-n", "-c", script)).Succeeded(t)
	for typed, offered := range map[string]string{
		"doc": "doctor", "run --max-ov": "--max-overhead", "export --format p": "perfetto", "report --format c": "csv", "doctor --protocol h": "http/json", "ctl pa": "pause",
	} {
		cli(t, append([]string{"__complete"}, strings.Fields(typed)...)...).Prints(t, `(?m)^`+offered+`\b`)
	}
}

func TestWrongProtocolForThePortIsNamed(t *testing.T) {
	c := testkit.NewCollector(t)
	secure := strings.NewReplacer("http:", "https:")
	for _, mixUp := range [][3]string{
		{c.HTTP, "grpc", "that port speaks HTTP, not gRPC"},
		{c.GRPC, "http", "that port speaks gRPC, not HTTP"},
		{secure.Replace(c.GRPC), "grpc", "write the endpoint as " + c.GRPC},
		{secure.Replace(c.HTTP), "http", "write the endpoint as " + c.HTTP},
	} {
		flags := []string{"--endpoint", mixUp[0], "--protocol", mixUp[1]}
		cli(t, append(append([]string{"run", "--exit-timeout=1"}, flags...), "true")...).Succeeded(t).Says(t, mixUp[2], "NOT SENT: 1 span")
		cli(t, append([]string{"doctor"}, flags...)...).Prints(t, `FAIL  collector .*`+mixUp[2])
	}
}
