package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestBadInputNamesTheCureAndRunsNothing(t *testing.T) {
	existing := filepath.Join(t.TempDir(), "old")
	if err := os.WriteFile(existing, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ flag, env, says string }{
		{"--endpoint=ftp://localhost", "", "http://host:4317"},
		{"--endpoint=http://localhost:99999", "", "no port 99999"},
		{"--endpoint=http://localhost:", "", "no port follows"},
		{"--endpoint=http://me:secret@localhost", "", "HEADERS"},
		{"--endpoint=off", "", "only --endpoint none"},
		{"--endpoint=http:/localhost:4318", "", "lacks a slash"},
		{"--paused=maybe", "", "give 1 or 0"},
		{"--buffer-mib=x", "", "1 to 1024"},
		{"--protocol=thrift", "", "grpc, http/protobuf"},
		{"--cupti=/no/such/file", "", "name a libcupti.so"},
		{"--cupti=testdata", "", "no libcupti.so in"},
		{"--buffer-mib=0", "", "1 to 1024"},
		{"--buffer-mib=9223372036854775807", "", "1 to 1024"},
		{"--exit-timeout=soon", "", "such as 500ms"},
		{"--max-trace-duration=-1s", "", "positive"},
		{"--helper-thread=[", "", "malformed"},
		{"--output=" + existing, "", "never overwrites"},
		{"--output=/no/such/folder/x", "", "folder that you can write to"},
		{"--nonsense", "", "gpuspan run --help"},
		{"--", "GPUSPAN_EXIT_TIMEOUT=soon", `GPUSPAN_EXIT_TIMEOUT is "soon": give a positive duration`},
		{"--", "GPUSPAN_PAUSED=maybe", "give 1 or 0"},
		{"--", "GPUSPAN_MAX_OVERHEAD=0", "above 0"},
	} {
		cmd := testkit.Command(t, gpuspan, "run", "--endpoint", testkit.NewCollector(t).GRPC, c.flag, "echo", "ran")
		if c.env != "" {
			cmd.Env = append(cmd.Env, c.env)
		}
		r := testkit.Run(t, cmd)
		r.Lacks(t, "secret")
		r.Says(t, c.says)
		if r.State.ExitCode() != 2 || r.Stdout != "" {
			t.Errorf("%s %s: %v, %q", c.flag, c.env, r.State, r.Stdout)
		}
	}
	content, _ := os.ReadFile(existing)
	if string(content) != "precious" {
		t.Errorf("the file now holds %q", content)
	}
	cli(t, "run").Says(t, "no command")
	cli(t, "export").Says(t, "no recording")
}

func TestStandardVariablesConfigureTheExport(t *testing.T) {
	c := testkit.NewCollector(t)
	cmd := testkit.Command(t, gpuspan, "run", "true")
	cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.HTTP, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_HEADERS=x-key=top%20secret", "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
		"OTEL_SERVICE_NAME=trainer", "OTEL_RESOURCE_ATTRIBUTES=team=ml%2C1,service.name=loses")
	testkit.Run(t, cmd).Succeeded(t).Lacks(t, "secret")
	resource := c.Spans().One(t, "true").Resource
	if resource["service.name"] != "trainer" || resource["team"] != "ml,1" || c.Header("x-key") != "top secret" || c.Header("Content-Encoding") != "gzip" {
		t.Errorf("got resource %v, key %q and encoding %q", resource, c.Header("x-key"), c.Header("Content-Encoding"))
	}
	r := testkit.Trace(t, gpuspan, []string{"OTEL_SERVICE_NAME=loses"}, "--service", "wins", "false")
	s := r.Spans.One(t, "false")
	if s.Resource["service.name"] != "wins" || s.Error != "exit status 1" {
		t.Errorf("got resource %v and status %q", s.Resource, s.Error)
	}
}

func TestCommandLineThatCouldBeMisreadIsRefused(t *testing.T) {
	for line, says := range map[string]string{
		"--kernel-params true -- echo ran":           "write --kernel-params=true",
		"--paused 1 echo ran":                        "write --paused=1",
		"-q yes echo ran":                            "write -q=yes",
		"-o -- echo ran":                             "-o lacks its value",
		"-qo -- echo ran":                            "-qo lacks its value",
		"--service --paused -- echo ran":             "--service lacks its value",
		"--job-id -q echo ran":                       "--job-id lacks its value",
		"--service my echo -- echo ran":              "quote a value of several words",
		"--exclude-name a echo --paused -- echo ran": "put -- before the command",
	} {
		r := cliWith(t, []string{"GPUSPAN_ENDPOINT=none"}, append([]string{"run"}, strings.Fields(line)...)...)
		r.Says(t, says)
		if r.State.ExitCode() != 2 || r.Stdout != "" {
			t.Errorf("%s: %v, %q", line, r.State, r.Stdout)
		}
	}
	for line, prints := range map[string]string{
		"-q true": "", "-q -- true ran": "", "echo a -- b": "a -- b\n", "-q echo -n -- b": "-- b", "--service=-- --job-id -1 -- echo -o --": "-o --\n",
	} {
		r := cliWith(t, []string{"GPUSPAN_ENDPOINT=none"}, append([]string{"run"}, strings.Fields(line)...)...)
		if r.Succeeded(t).Stdout != prints {
			t.Errorf("%s printed %q", line, r.Stdout)
		}
	}
}

func TestBadResourceAttributeCostsOnlyItself(t *testing.T) {
	r := testkit.Trace(t, gpuspan, []string{"OTEL_RESOURCE_ATTRIBUTES=,junk,team=ml,"}, "true").Succeeded(t)
	r.Says(t, `ignoring "junk"`)
	if r.Spans.One(t, "true").Resource["team"] != "ml" {
		t.Errorf("got resource %v", r.Spans.One(t, "true").Resource)
	}
}

func TestArgumentsAreNeitherSentNorRecorded(t *testing.T) {
	for _, argv := range [][]string{{"sh", "-ec", "true hunter2 && true train.py"}, {"env", "A=hunter2", "true", "-m", "hunter2"}} {
		recording := filepath.Join(t.TempDir(), "run.gpuspan")
		r := trace(t, append([]string{"-o", recording, "--"}, argv...)...).Succeeded(t)
		exported := cli(t, "export", "--format=otlp-json", recording).Succeeded(t).Stdout
		service := r.Spans.One(t, argv[0]).Resource["service.name"]
		if service != argv[0] || strings.Contains(exported, "hunter2") {
			t.Errorf("the service is %q, in %s", service, exported)
		}
	}
}
