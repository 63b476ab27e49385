package deploy

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

type sample struct {
	Metric map[string]string
	Value  [2]any // the time, and the value as text
}

// ask decodes the data in an answer of Prometheus's API.
func ask(t *testing.T, prometheus, path string, values url.Values, data any) {
	t.Helper()
	text, err := fetch(http.DefaultClient, http.MethodGet, prometheus+"/api/v1/"+path+"?"+values.Encode(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	decode(t, text, &struct{ Data any }{data})
}

// query evaluates an expression at a time, or now if that is empty.
func query(t *testing.T, prometheus, expression, time string) []sample {
	t.Helper()
	var data struct{ Result []sample }
	ask(t, prometheus, "query", url.Values{"query": {expression}, "time": {time}}, &data)
	return data.Result
}

// The metrics are those of a recorded job of two ranks on a real GPU. That job has no finding, no allocations and
// none of NVML's readings, so the panels of those are asked about later recordings.
func TestDashboard(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct {
			Title, Description string
			Targets            []struct {
				Expr, LegendFormat string
				Exemplar           bool
			}
		}
	}
	decode(t, read(t, deploy+"grafana/gpuspan.json"), &dashboard)

	backend, prometheus := testkit.NewCollector(t), startPrometheus(t)
	g := startGateway(t, backend.GRPC, prometheus)
	export := func(recording string) (end int64) {
		run(t, []string{"OTEL_RESOURCE_ATTRIBUTES=host.name=node0"}, gpuspan, "export", "--endpoint", g.grpc, "--service=train", "--job-id=run-42",
			"../testdata/"+recording+".gpuspan").Succeeded(t).Lacks(t, "metric")
		for _, s := range backend.Spans() {
			end = max(end, s.End)
		}
		return end
	}
	end := export("nccl")
	faultyEnd := export("planted/pytorch-pageable-copies")
	deviceEnd := export("ranks/graphs-0")
	spans := backend.Spans()

	// The queries are asked with All in every menu, and with one of each menu's own choices.
	all, one := []string{"$__rate_interval", "40s"}, []string{"$__rate_interval", "40s"}
	for _, v := range dashboard.Templating.List {
		if v.Type != "query" {
			continue
		}
		m := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(strings.NewReplacer(one...).Replace(v.Query))
		if m == nil {
			t.Fatalf("the menu %s has the query %s", v.Name, v.Query)
		}
		var choices []string
		ask(t, prometheus, "label/"+m[2]+"/values", url.Values{"match[]": {m[1]}}, &choices)
		want := map[string]string{"service": "train", "job_id": "run-42", "host": "node0", "range": "step"}[v.Name]
		if !slices.Contains(choices, want) {
			t.Fatalf("the menu %s offers %q, but not %q", v.Name, choices, want)
		}
		all, one = append(all, "$"+v.Name, v.AllValue), append(one, "$"+v.Name, want)
	}

	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	ofDevice := regexp.MustCompile(`\((hw_|gpuspan_memory_|gpuspan_gpu_\w+_(ratio|hertz|second)\{)`)
	for _, panel := range dashboard.Panels {
		t.Run(panel.Title, func(t *testing.T) {
			now := fmt.Sprint(end/1e9 + 2)
			if panel.Title == "Findings" {
				now = fmt.Sprint(faultyEnd/1e9 + 2)
			}
			for _, target := range panel.Targets {
				if strings.Contains(target.Expr, "ALERTS") { // checkAlertPanels asks about those, when alerts fire
					continue
				}
				if ofDevice.MatchString(target.Expr) {
					now = fmt.Sprint(deviceEnd/1e9 - 2) // while the job still runs
				}
				for _, variables := range [][]string{all, one} {
					expression := strings.NewReplacer(variables...).Replace(target.Expr)
					samples := query(t, prometheus, expression, now)
					positive := slices.ContainsFunc(samples, func(s sample) bool {
						value, _ := strconv.ParseFloat(s.Value[1].(string), 64)
						return value > 0
					})
					zeros := panel.Title == "Throttling" || strings.Contains(expression, `"lost"`)
					if len(samples) == 0 || positive == zeros {
						t.Errorf("%s gives %v", expression, samples)
					}
					for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
						if !slices.ContainsFunc(samples, func(s sample) bool { return s.Metric[label[1]] != "" }) {
							t.Errorf("no series has the legend's %s: %v", label[1], samples)
						}
					}
					if target.Exemplar {
						checkExemplars(t, prometheus, expression, spans)
					}
				}
			}
		})
	}
}

// checkExemplars checks that the label which Grafana links by names traces that were exported.
func checkExemplars(t *testing.T, prometheus, expression string, spans testkit.Spans) {
	t.Helper()
	label := regexp.MustCompile(`Destinations:\s+- name: (\w+)`).FindStringSubmatch(read(t, deploy+"grafana/datasources.yaml"))
	var series []struct {
		Exemplars []struct{ Labels map[string]string }
	}
	ask(t, prometheus, "query_exemplars", url.Values{"query": {expression}}, &series)
	if len(series) == 0 || label == nil {
		t.Fatalf("%s has %d series with exemplars, linked by %q", expression, len(series), label)
	}
	for _, s := range series {
		for _, e := range s.Exemplars {
			if !slices.ContainsFunc(spans, func(s *testkit.Span) bool { return s.Trace == e.Labels[label[1]] }) {
				t.Errorf("the exemplar %v leads to no trace", e.Labels)
			}
		}
	}
}
