package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func steps(t *testing.T, env, flags []string, args ...string) testkit.Result {
	t.Helper()
	r := testkit.Trace(t, gpuspan, env, slices.Concat(flags, []string{program(t, "steps.c")}, args)...).Succeeded(t)
	r.Spans.Check(t)
	return r
}

func sequences(spans testkit.Spans) (numbers []int) {
	for _, s := range spans.Named("step") {
		numbers = append(numbers, s.Int("gpuspan.sequence"))
	}
	return numbers
}

func TestALargeTraceIsFoldedUnlessThatIsTurnedOff(t *testing.T) {
	r := steps(t, nil, nil, "1", "20000")
	r.Says(t, "20,002 ranges", "Folded: ", "Nothing was lost")
	ops := r.Spans.Named("aten::mm")
	fold := slices.MaxFunc(ops, func(a, b *testkit.Span) int { return a.Int("gpuspan.fold.count") - b.Int("gpuspan.fold.count") })
	fold.Want(t, map[string]any{"nvtx.domain": "ops", "pytorch.op_id": nil})
	if ops.Count() != 20_000 || len(ops) > 20 || fold.Parent.Name != "step" {
		t.Errorf("%d spans stand for %d", len(ops), ops.Count())
	}
	if int(fold.End-fold.Start) != fold.Int("gpuspan.fold.sum_ns") || fold.Int("gpuspan.fold.extent_ns") <= fold.Int("gpuspan.fold.sum_ns") {
		t.Errorf("a fold lasts %d ns, with %v", fold.End-fold.Start, fold.Attrs)
	}

	r = steps(t, nil, []string{"--max-trace-spans=0"}, "1", "20000")
	ops = r.Spans.Named("aten::mm")
	if len(ops) != 20_000 {
		t.Fatalf("got %d spans", len(ops))
	}
	ops[4].Want(t, map[string]any{"nvtx.message": "aten::mm, seq = 4, op_id = 5", "pytorch.seq": 4, "pytorch.op_id": 5})
}

func TestFilters(t *testing.T) {
	for flags, want := range map[[2]string]string{
		{"--exclude-domain=ops"}:                          "main(step step)",
		{"--include-domain=x,default"}:                    "main(step step)",
		{"--exclude-name=ma?n"}:                           "step(aten::mm) step(aten::mm)",
		{"--include-name=aten::*", "--include-name=main"}: "main(aten::mm aten::mm)",
		{"--include-name=*", "--exclude-name=[(,*"}:       "main(step(aten::mm) step(aten::mm))",
	} {
		steps(t, nil, slices.DeleteFunc(flags[:], func(s string) bool { return s == "" }), "2", "1").Spans.WantForest(t, want)
	}
	steps(t, nil, []string{"--exclude-name=step"}, "2", "1").Says(t, "5 ranges", "Filtered out: 2 events")
}

func TestSamplingKeepsTheSlowStepAndMetricsCountAll(t *testing.T) {
	r := steps(t, nil, []string{"--exclude-name=main", "--max-spans-per-second=20"}, "10000", "9", "7777")
	r.Says(t, "to keep to --max-spans-per-second", "Nothing was lost")
	kept := sequences(r.Spans)
	if !slices.Contains(kept, 7777) || len(kept) > 250 {
		t.Errorf("kept %d steps, ending with %v", len(kept), kept[len(kept)-20:])
	}
	series := r.Metrics.Of("gpuspan.range.duration")
	slow := r.Spans.Named("step").Where(func(s *testkit.Span) bool { return s.Int("gpuspan.sequence") == 7777 })
	total := series.Total()
	if len(series) != 2 || total.Count != 100_000 || len(slow) > 0 && !slices.Contains(total.Exemplars, slow[0].Ref()) {
		t.Errorf("%d series count %d ranges, or the slow step is no exemplar", len(series), total.Count)
	}
}

func TestLimitsMustBeWholeNumbers(t *testing.T) {
	for _, flag := range []string{"--max-trace-spans=-1", "--max-spans-per-second=1.5", "--max-trace-spans=99999999999"} {
		r := cli(t, "run", flag, "true")
		r.Says(t, "give a whole number", "0 for no limit")
		if r.State.ExitCode() != 2 {
			t.Errorf("%s gave %v", flag, r.State)
		}
	}
	cli(t, "run", "--endpoint=none", "--max-spans-per-second=10,000", "true").Succeeded(t)
}

func TestRanksAreNamedAndKeepTheSameStepsUnderARatio(t *testing.T) {
	var kept [2][]int
	for rank := range kept {
		env := []string{
			"OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.1", "SLURM_JOB_ID=4711", "SLURM_PROCID=9",
			"KUBERNETES_SERVICE_HOST=set", "HOSTNAME=trainer-0", "POD_NAMESPACE=ml",
		}
		// As mpirun does, a launcher sets the rank for its children alone.
		launcher := []string{"--exclude-name=main", "sh", "-c", fmt.Sprintf(`OMPI_COMM_WORLD_RANK=%d OMPI_COMM_WORLD_SIZE=2 "$0" "$@"; true`, rank)}
		r := steps(t, env, launcher, "500", "0")
		kept[rank] = sequences(r.Spans)
		resource := testkit.Span{Name: "the resource", Attrs: r.Spans.Named("step")[0].Resource}
		resource.Want(t, map[string]any{
			"gpuspan.job.id": "4711", "gpuspan.rank": rank, "gpuspan.world_size": 2, "gpuspan.local_rank": nil,
			"k8s.pod.name": "trainer-0", "k8s.namespace.name": "ml",
		})
		got := r.Metrics.Of("gpuspan.range.duration", "gpuspan.rank", rank)
		if len(got) != 1 || got[0].Resource["gpuspan.job.id"] != "4711" {
			t.Errorf("the rank's metrics are %v", got)
		}
	}
	if !slices.Equal(kept[0], kept[1]) || len(kept[0]) < 25 || len(kept[0]) > 80 {
		t.Errorf("the ranks kept %v and %v", kept[0], kept[1])
	}
	named := steps(t, []string{"SLURM_JOB_ID=1"}, []string{"--job-id=mine"}, "1", "0").Spans.One(t, "step")
	if named.Resource["gpuspan.job.id"] != "mine" || named.Resource["gpuspan.rank"] != nil {
		t.Errorf("the resource is %v", named.Resource)
	}
}

func TestALauncherInsideAnotherHasNoRankOfItsOwn(t *testing.T) {
	slurm := []string{"SLURM_JOB_ID=7", "SLURM_PROCID=1", "SLURM_NTASKS=2"}
	for variables, want := range map[string]any{"RANK=3 WORLD_SIZE=4": nil, "": 1} {
		spans := testkit.Trace(t, gpuspan, slurm, "sh", "-c", variables+` "$0" forms; true`, program(t, "nvtx.c")).Spans
		r := spans.One(t, "sh").Resource
		if r["gpuspan.rank"] != want || r["gpuspan.job.id"] != "7" {
			t.Errorf("with %q inside, the launcher has %v", variables, r)
		}
	}
}
