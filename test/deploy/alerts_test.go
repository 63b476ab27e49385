package deploy

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/testkit"
	"github.com/gpuspan/gpuspan/internal/testkit/cluster"
)

const rankRecordings = "../testdata/ranks/"

func TestRulesPassPromtool(t *testing.T) {
	promtool := testkit.Tool(t, "prometheus", "promtool/promtool")
	run(t, nil, promtool, "check", "config", deploy+"prometheus.yaml").Succeeded(t).Prints(t, `rules\.yaml\n +SUCCESS`)
	run(t, nil, promtool, "test", "rules", deploy+"rules_test.yaml").Succeeded(t)
	for _, alert := range testkit.Matches(`- alert: (\w+)`, read(t, deploy+"rules.yaml")) {
		if !strings.Contains(read(t, deploy+"rules_test.yaml"), "alertname: "+alert) || !strings.Contains(read(t, root+"docs/ranks.md"), "`"+alert+"`") {
			t.Errorf("%s lacks a test, or is not in the manual", alert)
		}
	}
}

// impatientConfig returns the flag for Prometheus's configuration with rules that fire at once.
func impatientConfig(t *testing.T) string {
	folder := t.TempDir()
	rules := regexp.MustCompile(`(?m)^ +for: \w+\n`).ReplaceAllString(read(t, deploy+"rules.yaml"), "")
	for name, text := range map[string]string{"prometheus.yaml": read(t, deploy+"prometheus.yaml"), "rules.yaml": strings.Replace(rules, "interval: 30s", "interval: 250ms", 1)} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return "--config.file=" + filepath.Join(folder, "prometheus.yaml")
}

// recent returns copies of a job's recordings that began 90 s ago. A job that hung was killed after a few seconds, so
// its copies have a short limit for the watchdog, and their ends are dated ahead. The hang is then the present.
func recent(t *testing.T, name string, hung bool) (paths []string) {
	originals, _ := filepath.Glob(rankRecordings + name + "-?.gpuspan")
	for _, original := range originals {
		path := filepath.Join(t.TempDir(), filepath.Base(original))
		var epoch int64
		cluster.Rewrite(t, original, path, func(ev event.Event, write func(event.Event)) {
			// Only some events matter here.
			switch e := ev.(type) {
			case *job.Start:
				epoch = time.Now().Add(-90*time.Second).UnixNano() - e.Time
				if hung {
					e.HangAfter = int64(1500 * time.Millisecond)
				}
			case *event.Clock:
				e.Unix = e.Time + epoch
			case *event.ProcessEnd:
				if hung {
					write(&event.Clock{Header: event.Header{Time: e.Time}, Unix: e.Time + epoch + int64(5*time.Minute)})
				}
			}
			write(ev)
		})
		paths = append(paths, path)
	}
	return paths
}

func TestRecordedRanksRaiseTheRightAlertThatLeadsToTheirTrace(t *testing.T) {
	jaeger, prometheus := testkit.StartJaeger(t, root+"tools/jaeger.yaml"), startPrometheus(t, impatientConfig(t))
	g := startGateway(t, jaeger.GRPC, prometheus)
	export := func(name string, hung bool) {
		args := append([]string{"export", "--endpoint", g.grpc, "--service", name}, recent(t, name, hung)...)
		run(t, []string{"OTEL_METRIC_EXPORT_INTERVAL=500"}, gpuspan, args...).Succeeded(t).Lacks(t, "metric")
	}
	var want []string
	for _, j := range testkit.RankJobs {
		export(j.Name, false)
		j.CheckTraces(t, jaeger.Spans(t, j.Name))
		if j.Cause != "" {
			want = append(want, "GpuspanSlowRank "+j.Name+" 1")
		}
	}
	for _, name := range []string{"skips", "stopped"} {
		export(name, true)
		want = append(want, "GpuspanHang "+name+" ")
	}
	slices.Sort(want)

	// An alert that is raised while only some ranks have been exported goes away at the next evaluation.
	var got []string
	for deadline := time.Now().Add(20 * time.Second); !slices.Equal(got, want) && time.Now().Before(deadline); time.Sleep(300 * time.Millisecond) {
		got = nil
		for _, s := range query(t, prometheus, "ALERTS", "") {
			got = append(got, s.Metric["alertname"]+" "+s.Metric["job"]+" "+s.Metric["gpuspan_rank"])
		}
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the alerts are %q, want %q", got, want)
	}
	checkAlertPanels(t, prometheus, jaeger)
}

// checkAlertPanels follows the link of each series in the dashboard's panels of alerts.
func checkAlertPanels(t *testing.T, prometheus string, jaeger testkit.Jaeger) {
	var dashboard struct {
		Panels []struct {
			Title       string
			Targets     []struct{ Expr string }
			FieldConfig struct {
				Defaults struct{ Links []struct{ URL string } }
			}
		}
	}
	decode(t, read(t, deploy+"grafana/gpuspan.json"), &dashboard)
	followed := 0
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 || !strings.Contains(panel.Targets[0].Expr, "ALERTS") {
			continue
		}
		for _, s := range query(t, prometheus, regexp.MustCompile(`\$\w+`).ReplaceAllString(panel.Targets[0].Expr, ".*"), "") {
			link, err := url.Parse(os.Expand(panel.FieldConfig.Defaults.Links[0].URL, func(name string) string {
				return s.Metric[strings.TrimPrefix(name, "__field.labels.")]
			}))
			if err != nil {
				t.Fatal(err)
			}
			// Jaeger's page of results passes its own parameters to this API.
			text, err := fetch(http.DefaultClient, http.MethodGet, jaeger.Page("/api/traces?limit=1&start=1&"+link.RawQuery), "", "")
			if err != nil || !strings.Contains(text, `"traceID"`) {
				t.Errorf("%s leads from %v to %.200s, %v", panel.Title, s.Metric, text, err)
			}
			followed++
		}
	}
	if followed != 5 {
		t.Errorf("the panels show %d of 5 alerts", followed)
	}
}

var loadRanks = flag.Int("ranks", 4, "the `number` of simulated ranks whose load is measured; the manual's figures are for 1024")

// cpuSeconds returns the CPU time that a process has used.
func cpuSeconds(t *testing.T, pid int) float64 {
	fields := strings.Fields(read(t, fmt.Sprintf("/proc/%d/stat", pid)))
	user, _ := strconv.ParseFloat(fields[13], 64)
	system, _ := strconv.ParseFloat(fields[14], 64)
	return (user + system) / 100
}

// Each simulated rank has an agent of its own, which is the most costly way to run a job.
func TestLoadOfSimulatedRanks(t *testing.T) {
	c := cluster.Job{RankJob: testkit.RankJob{Name: "two-groups", Ranks: *loadRanks}, Culprit: 1}
	paths, backend := c.Write(t, rankRecordings), testkit.NewCollector(t)
	var prometheus string
	var g gateway
	own := func(name string) (sum float64) {
		text, err := fetch(http.DefaultClient, http.MethodGet, prometheus+"/metrics", "", "")
		if err != nil {
			t.Fatal(err)
		}
		for _, value := range testkit.Matches(`(?m)^`+name+`(?:{.*})? (\S+)`, text) {
			n, _ := strconv.ParseFloat(value, 64)
			sum += n
		}
		return sum
	}
	export := func(variable string) (gatewayCPU, prometheusCPU float64) {
		prometheus = startPrometheus(t)
		g = startGateway(t, backend.GRPC, prometheus)
		gatewayCPU, prometheusCPU = cpuSeconds(t, g.pid), own("process_cpu_seconds_total")
		for some := range slices.Chunk(paths, 64) {
			run(t, []string{variable}, gpuspan, append([]string{"export", "--quiet", "--endpoint", g.grpc}, some...)...).Succeeded(t)
		}
		return cpuSeconds(t, g.pid) - gatewayCPU, own("process_cpu_seconds_total") - prometheusCPU
	}

	gatewayCPU, _ := export("OTEL_METRICS_EXPORTER=none")
	spans := len(backend.Spans())
	t.Logf("%d ranks sent %d spans, for %.2f s of the gateway's CPU", c.Ranks, spans, gatewayCPU)

	gatewayCPU, prometheusCPU := export("OTEL_TRACES_SAMPLER=always_off")
	series := own("prometheus_tsdb_head_series")
	samples := own("prometheus_tsdb_head_samples_appended_total") + own("prometheus_tsdb_head_out_of_order_samples_appended_total")
	t.Logf("they sent %.0f samples of %.0f series, for %.2f s of the gateway's CPU and %.2f s of Prometheus's; the two hold %d and %.0f MiB",
		samples, series, gatewayCPU, prometheusCPU, testkit.ResidentMiB(g.pid), own("process_resident_memory_bytes")/(1<<20))
	if perRank := series / float64(c.Ranks); spans < 50*c.Ranks || perRank < 100 || perRank > 1500 {
		t.Errorf("each rank has %.0f series", perRank)
	}
}
