package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

// startPrometheus runs Prometheus with Compose's arguments, and returns its URL. A flag replaces Compose's of the same name.
func startPrometheus(t *testing.T, flags ...string) string {
	t.Helper()
	address := testkit.FreeAddresses(t, 1)[0]
	args := append(compose(t)["prometheus"].args(t), "--web.listen-address="+address, "--log.level=error")
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, name+"=") })] = flag
	}
	cmd := testkit.Command(t, testkit.Tool(t, "prometheus", "prometheus/prometheus"), args...)
	cmd.Stderr = os.Stderr
	testkit.StartServer(t, cmd, address)
	awaitReady(t, http.DefaultClient, "http://"+address+"/-/ready")
	return "http://" + address
}

type gateway struct {
	grpc, http string
	pid        int
}

// startGateway runs the Collector with Compose's arguments, and the backends at these URLs.
func startGateway(t *testing.T, jaeger, prometheus string) gateway {
	t.Helper()
	s, a := compose(t)["gateway"], testkit.FreeAddresses(t, 2)
	cmd := testkit.Command(t, testkit.Tool(t, "collector", "collector/collector"), s.args(t)...)
	cmd.Env = append(cmd.Env, "GATEWAY_GRPC="+a[0], "GATEWAY_HTTP="+a[1])
	for name := range s.Environment {
		cmd.Env = append(cmd.Env, name+"="+map[string]string{"JAEGER_ENDPOINT": jaeger, "PROMETHEUS_URL": prometheus}[name])
	}
	cmd.Stderr = t.Output()
	testkit.StartServer(t, cmd, a...)
	return gateway{"http://" + a[0], "http://" + a[1], cmd.Process.Pid}
}

func TestRanksOfAllHostsAreFoundByTheirJob(t *testing.T) {
	jaeger, prometheus := testkit.StartJaeger(t, root+"tools/jaeger.yaml"), startPrometheus(t)
	g, program := startGateway(t, jaeger.GRPC, prometheus), steps(t)
	// Both jobs are one service, so only the id tells them apart.
	env := func(more ...string) []string {
		return append(more, "OTEL_SERVICE_NAME=train", "RANKS_PER_HOST=2")
	}
	for host, endpoint := range []string{g.grpc, g.http, g.grpc} {
		protocol := map[string]string{g.grpc: "grpc", g.http: "http/protobuf"}[endpoint]
		run(t, env("GPUSPAN_ENDPOINT="+endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, fmt.Sprint("OTEL_RESOURCE_ATTRIBUTES=host.name=node", host)),
			deploy+"torchrun.sh", "run-42", "3", "node0:29400", "--no-python", program, "5", "0").Succeeded(t).Says(t, "Nothing was lost", endpoint)
	}
	run(t, env("GPUSPAN_ENDPOINT="+g.grpc, "SLURM_JOB_ID=4711", "SLURM_JOB_NODELIST=node0,node1", "SLURM_NTASKS=2"),
		deploy+"slurm.sbatch", "--no-python", program, "5", "0").Succeeded(t).Says(t, "Nothing was lost", g.grpc)

	for job, size := range map[string]int{"run-42": 6, "4711": 4} {
		var want, spans, series []string
		for rank := range size {
			want = append(want, fmt.Sprintf("rank %d on node%d: 5 steps", rank, rank/2))
		}
		counts := map[string]int{}
		for _, s := range jaeger.Spans(t, "train", "gpuspan.job.id:"+job).Named("step") {
			counts[fmt.Sprintf("rank %v on %v", s.Resource["gpuspan.rank"], s.Resource["host.name"])]++
			got := s.Resource["gpuspan.world_size"]
			if got != float64(size) {
				t.Fatalf("job %s has a step of a world of %v", job, got)
			}
		}
		for who, n := range counts {
			spans = append(spans, fmt.Sprintf("%s: %d steps", who, n))
		}
		for _, s := range query(t, prometheus, `gpuspan_range_duration_seconds_count{gpuspan_name="step", gpuspan_job_id="`+job+`"}`, "") {
			series = append(series, fmt.Sprintf("rank %s on %s: %v steps", s.Metric["gpuspan_rank"], s.Metric["host_name"], s.Value[1]))
		}
		slices.Sort(spans)
		slices.Sort(series)
		if !slices.Equal(spans, want) || !slices.Equal(series, want) {
			t.Errorf("of job %s, Jaeger has %q and Prometheus %q, want %q", job, spans, series, want)
		}
	}
}

func TestAnOutageBehindTheGatewayEndsInTheAgentsSpool(t *testing.T) {
	backend, state := testkit.NewCollector(t), t.TempDir()
	door := testkit.NewDoor(t, backend.GRPC)
	g := startGateway(t, door.URL, backend.HTTP)
	env := []string{"XDG_STATE_HOME=" + state, "OTEL_METRICS_EXPORTER=none"}
	run(t, env, gpuspan, "run", "--endpoint", g.grpc, "--exit-timeout=500ms", steps(t), "5", "0").Succeeded(t)
	spools, _ := filepath.Glob(state + "/gpuspan/*.spool")
	if len(spools) != 1 {
		t.Fatalf("the spools are %q", spools)
	}
	door.Open()
	run(t, env, gpuspan, "export", "--endpoint", g.grpc, spools[0]).Succeeded(t)
	n := len(backend.Spans().Named("step"))
	if n != 5 {
		t.Errorf("%d of 5 steps arrived", n)
	}
}

func TestScriptsRefuseToStartHalfSetUp(t *testing.T) {
	for _, c := range []struct {
		endpoint, script string
		args             []string
		says             string
	}{
		{"", "torchrun.sh", []string{"run-42", "2", "node0:29400", "train.py"}, "GPUSPAN_ENDPOINT"},
		{"none", "torchrun.sh", []string{"train.py"}, "usage"},
		{"", "slurm.sbatch", []string{"train.py"}, "GPUSPAN_ENDPOINT"},
		{"none", "slurm.sbatch", nil, "name the script"},
	} {
		r := run(t, []string{"GPUSPAN_ENDPOINT=" + c.endpoint}, deploy+c.script, c.args...)
		r.Says(t, c.says)
		if r.State.Success() {
			t.Errorf("%s %q succeeded", c.script, c.args)
		}
	}
}

func TestScriptsPassShellCheck(t *testing.T) {
	run(t, nil, tool(t, "shellcheck"), deploy+"torchrun.sh", deploy+"slurm.sbatch").Succeeded(t)
}
