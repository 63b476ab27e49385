// Command bench measures what gpuspan costs a program, beside other tracers. It needs gpuspan beside
// it, and for most benchmarks a GPU, nvcc and PyTorch. docs/performance.md has the results.
package main

import (
	"embed"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"
)

//go:embed programs
var programs embed.FS

var (
	starts  = flag.Int("starts", 3, "how many times to start each variant's process")
	rounds  = flag.Int("rounds", 15, "how many interleaved rounds to run in each")
	limit   = flag.Duration("limit", time.Hour, "make fewer starts if a comparison would take longer than this")
	only    = flag.String("only", "ranges,cuda,waits,serve,token,pytorch,stacks,memory,budget,counters,agent,scale,recordings,replay", "the benchmarks to run")
	without = flag.String("without", "", "a `regexp` for the variants to leave out")
	earlier = flag.String("baseline", "", "another gpuspan `binary`, which the benchmark baseline sets this one against")
	include = flag.String("include", "", "the `folder` with nvtx3/, if there is no nvcc")
	source  = flag.String("recording", "test/testdata/generate.gpuspan", "the `file` that replay repeats, of one process")
)

type bench struct {
	work, gpuspan string
	toolkit       string // empty without nvcc
	sink          *sink
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	debug.SetGCPercent(1000) // the sink should not compete with what is measured
	b := bench{
		work:    must(os.MkdirTemp("", "gpuspan-bench-")),
		gpuspan: filepath.Join(filepath.Dir(must(os.Executable())), "gpuspan"),
		sink:    must(startSink()),
	}
	defer os.RemoveAll(b.work)
	must(0, os.CopyFS(b.work, programs))
	must(0, os.Setenv("XDG_STATE_HOME", b.work))
	b.build()
	all := map[string]struct {
		run      func()
		needsGPU bool
	}{
		"ranges": {b.ranges, false}, "cuda": {b.cuda, true}, "pytorch": {b.pytorch, true}, "budget": {b.budget, true},
		"agent": {b.agent, true}, "scale": {b.scale, false}, "recordings": {b.recordings, true}, "replay": {b.replay, false},
		"counters": {b.counters, true},
		"waits":    {b.waits, true}, "baseline": {b.baseline, true}, "stacks": {b.stacks, true}, "memory": {b.memory, true}, "serve": {b.serve, true}, "token": {b.token, true},
	}
	for name := range strings.SplitSeq(*only, ",") {
		switch benchmark, known := all[name]; {
		case !known:
			log.Printf("there is no benchmark %q; there are %s and baseline", name, flag.Lookup("only").DefValue)
		case benchmark.needsGPU && b.toolkit == "":
			log.Printf("%s: skipped, because nvcc is not on PATH", name)
		default:
			benchmark.run()
		}
	}
}

func (b *bench) build() {
	nvcc, err := exec.LookPath("nvcc")
	if err != nil {
		if *include == "" {
			log.Fatal("nvcc is not on PATH; for the benchmarks that need no GPU, name NVTX's headers with -include")
		}
		b.run("c++", "-x", "c++", "-O2", "-pthread", "-I", *include, "-o", "worker", "programs/worker.cu", "-ldl")
		return
	}
	b.toolkit = filepath.Dir(filepath.Dir(must(filepath.EvalSymlinks(nvcc))))
	b.run("nvcc", "-O2", "-arch=native", "-o", "worker", "programs/worker.cu", "-ldl")
	cc := []string{"cc", "-O2", "-shared", "-fPIC", "-o", "null.so", "programs/null.c"}
	for _, root := range []string{b.toolkit, b.toolkit + "/extras/CUPTI"} {
		cc = append(cc, "-I"+root+"/include", "-L"+root+"/lib64", "-Wl,-rpath,"+root+"/lib64")
	}
	b.run(append(cc, "-lcupti")...)
}

func (b *bench) run(argv ...string) *os.ProcessState {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = b.work
	out, err := cmd.CombinedOutput()
	if err != nil {
		log.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return cmd.ProcessState
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
