package main

import (
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	untraced, floor, floorOff, nsys, torchProfiler = "untraced", "null tool", "null tool, off", "nsys", "torch.profiler"
	traced, paused, budgeted, collectorDown        = "gpuspan", "gpuspan, paused", "gpuspan, 1%", "gpuspan, collector down"
	wholeGraphs, largeBudget                       = "gpuspan, whole graphs", "gpuspan, 12%" // more than CUPTI costs while its records are off, so that some capture fits
	smallBuffers                                   = "null tool, 64 KiB"
	asGo                                           = "gpuspan, as for Go"
	noStacks, allStacks, operators                 = "gpuspan, no stacks", "gpuspan, all stacks", "gpuspan, all stacks and operators"
	torchStacks                                    = "torch.profiler with stacks"
	pausedLater                                    = "gpuspan, paused once attached"
	tensors                                        = "gpuspan, tensors"
	baseline                                       = "baseline"
)

func (b *bench) under(name string, flags ...string) tool {
	return tool{name, slices.Concat([]string{b.gpuspan, "run", "--endpoint", b.sink.endpoint}, flags, []string{"--"})}
}

func (b *bench) tools() []tool {
	null := "CUDA_INJECTION64_PATH=" + filepath.Join(b.work, "null.so")
	tools := []tool{
		{untraced, nil}, {floor, []string{"env", null}}, {floorOff, []string{"env", null, "NULL_TOOL_OFF=1"}},
		{smallBuffers, []string{"env", null, "NULL_TOOL_KIB=64"}},
		b.under(traced), b.under(paused, "--paused"), b.under(budgeted, "--max-overhead=1"),
		b.under(wholeGraphs, "--whole-graphs"), b.under(largeBudget, "--max-overhead=12"),
		b.under(collectorDown, "--endpoint", "http://"+b.sink.closed, "--exit-timeout=500ms"), {torchProfiler, []string{"env", "TORCH_PROFILER=1"}},
		b.under(tensors, "--tensors"),
		b.under(noStacks, "--stacks=off"), b.under(allStacks, "--stacks=all"), b.under(operators, "--stacks=all", "--operators"),
		b.under(pausedLater, "--cuda-profiler-api"),
		{torchStacks, []string{"env", "TORCH_PROFILER=stacks"}},
	}
	// This runs a copy of the worker that has the ELF section by which the capture library recognises a Go program.
	tools = append(tools, tool{asGo, append(b.under(asGo).wrapper, "sh", "-c", `exec "$0-go" "$@"`)})
	if *earlier != "" {
		tools = append(tools, tool{baseline, []string{must(filepath.Abs(*earlier)), "run", "--endpoint", b.sink.endpoint, "--"}})
	}
	found, _ := filepath.Glob("/opt/nvidia/*/*/host/target-linux-x64/nsys")
	if path, err := exec.LookPath("nsys"); err == nil {
		found = []string{path}
	}
	if len(found) > 0 {
		tools = append(tools, tool{nsys, []string{found[0], "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node", "-o", "report"}})
	}
	return tools
}

// A comparison is one workload under several tools.
type comparison struct {
	title string
	order
	measure func(answer) float64
	tools   []string // the other tools are compared with the first

	ns map[string][]float64
}

func median(a answer) float64 { return a.median }
func mean(a answer) float64   { return a.mean }
func tail(a answer) float64   { return a.tail }

// compare has the tools take turns, in an order that changes from round to round.
func (b *bench) compare(program []string, comparisons ...*comparison) {
	began := time.Now()
	for start := range *starts {
		spent := time.Since(began)
		if start > 0 && spent+spent/time.Duration(start) > *limit {
			break
		}
		workers := b.startTools(program, comparisons)
		for _, c := range comparisons {
			c.run(workers, start)
		}
		stopAll(workers)
	}
	for _, c := range comparisons {
		c.report()
	}
}

// compareAtOnce is like compare, but makes all starts at the same time. That suits a program that starts slowly and needs little memory.
func (b *bench) compareAtOnce(program []string, comparisons ...*comparison) {
	var sets []map[string]*worker
	for range *starts {
		sets = append(sets, b.startTools(program, comparisons))
	}
	for _, workers := range sets {
		for _, w := range workers {
			w.do(order{comparisons[0].workload, 1, 0}) // No worker may still be starting while another is timed.
		}
	}
	for start, workers := range sets {
		for _, c := range comparisons {
			c.run(workers, start)
		}
	}
	for _, c := range comparisons {
		c.report()
	}
	stopAll(sets...)
}

// startTools starts the program under each tool that a comparison has.
func (b *bench) startTools(program []string, comparisons []*comparison) map[string]*worker {
	workers := map[string]*worker{}
	for _, t := range b.tools() {
		if *without != "" && regexp.MustCompile(*without).MatchString(t.name) {
			continue
		}
		if slices.ContainsFunc(comparisons, func(c *comparison) bool { return slices.Contains(c.tools, t.name) }) {
			workers[t.name] = b.start(t, program...)
		}
	}
	return workers
}

func stopAll(sets ...map[string]*worker) {
	var stopping sync.WaitGroup
	for _, workers := range sets {
		for _, w := range workers {
			stopping.Go(w.stop)
		}
	}
	stopping.Wait()
}

func (c *comparison) run(workers map[string]*worker, start int) {
	c.tools = slices.DeleteFunc(c.tools, func(name string) bool { return workers[name] == nil })
	if c.ns == nil {
		c.ns = map[string][]float64{}
	}
	for _, name := range c.tools {
		workers[name].do(order{c.workload, c.threads, 0})
	}
	for round := range *rounds {
		for i := range c.tools {
			name := c.tools[(start+round+i)%len(c.tools)]
			c.ns[name] = append(c.ns[name], c.measure(workers[name].do(c.order)))
		}
	}
}

func (c *comparison) report() {
	fmt.Println(c.title)
	for _, name := range c.tools {
		report(name+", ns", c.ns[name])
	}
	for _, name := range c.tools[1:] {
		report(name+" / "+c.tools[0], ratios(c.ns[name], c.ns[c.tools[0]]))
	}
	for _, pair := range [][2]string{{traced, floor}, {traced, nsys}, {traced, torchProfiler}, {pausedLater, floorOff}, {traced, noStacks}, {allStacks, noStacks}, {operators, torchStacks}, {tensors, traced}, {traced, baseline}} {
		a, b := c.ns[pair[0]], c.ns[pair[1]]
		if a != nil && b != nil && pair[1] != c.tools[0] {
			report(pair[0]+" / "+pair[1], ratios(a, b))
		}
	}
}

func (b *bench) worker() []string { return []string{filepath.Join(b.work, "worker")} }
func (b *bench) python() []string {
	return []string{"python3", filepath.Join(b.work, "programs/worker.py")}
}

func (b *bench) ranges() {
	var comparisons []*comparison
	for _, threads := range []int{1, 8} {
		comparisons = append(comparisons, &comparison{
			title: fmt.Sprintf("NVTX range, %d threads", threads), order: order{"ranges", threads, 0}, measure: median, tools: []string{traced, paused, nsys},
		})
	}
	b.compare(b.worker(), comparisons...)
}

// cuda compares the cost of launches. It takes means, since a tool may pay for its buffers only once in many steps.
func (b *bench) cuda() {
	const brief = 0.04
	launches := func() []string { return []string{untraced, floor, traced, nsys, floorOff, paused, pausedLater} }
	graphs := func() []string { return []string{untraced, floor, traced, wholeGraphs, nsys} }
	b.compare(b.worker(),
		&comparison{title: "empty launch, 1 thread", order: order{"launch", 1, brief}, measure: mean, tools: launches()},
		&comparison{title: "empty launch, 8 threads", order: order{"launch", 8, brief}, measure: mean, tools: launches()},
		&comparison{title: "graph node, empty", order: order{"graph", 1, brief}, measure: mean, tools: graphs()},
		&comparison{title: "graph node, 2 µs", order: order{"busy-graph", 1, brief}, measure: mean, tools: graphs()},
		&comparison{title: "slowest 0.1% of launches", order: order{"each-launch", 1, 0.15}, measure: tail, tools: []string{floor, traced, collectorDown}},
	)
}

// serve makes each turn long enough to hold a budget's capture period, and takes means so that it counts.
func (b *bench) serve() {
	b.compareAtOnce(append([]string{"env", "DECODER=1"}, b.python()...), &comparison{
		title: "a server's token, as one graph", order: order{"decode", 1, 0.75}, measure: mean,
		tools: []string{untraced, traced, paused, budgeted, pausedLater, wholeGraphs, nsys, torchProfiler},
	})
}

// token has a program that is bound by its host.
func (b *bench) token() {
	b.compareAtOnce(b.python(), &comparison{
		title: "GPT-2, one token", order: order{"token", 1, 0.06}, measure: median,
		tools: []string{untraced, floor, traced, nsys, torchProfiler, paused, pausedLater, noStacks, allStacks, operators, torchStacks, tensors, baseline},
	})
}

func (b *bench) pytorch() {
	b.compare(b.python(),
		&comparison{title: "GPT-2, one token, by the size of CUPTI's buffers", order: order{"token", 1, 0.1}, measure: median, tools: []string{untraced, floor, smallBuffers}},
		&comparison{title: "GPT-2, training step", order: order{"train", 1, 0.15}, measure: median, tools: []string{untraced, floor, traced, nsys, torchProfiler, budgeted}},
		&comparison{title: "GPT-2, one token under emit_nvtx", order: order{"emit_nvtx", 1, 0.1}, measure: median, tools: []string{untraced, traced, nsys}},
	)
}

// stacks shows what native stacks cost.
func (b *bench) stacks() {
	b.compareAtOnce(b.worker(), &comparison{
		title: "stacks: empty launch", order: order{"launch", 1, 0.03}, measure: mean, tools: []string{noStacks, traced, allStacks},
	})
}

// memory has a program that allocates from a pool for each kernel, beside one that only launches.
func (b *bench) memory() {
	b.compare(b.worker(),
		&comparison{title: "memory: launch with a pooled allocation", order: order{"pooled-launch", 1, 0.04}, measure: mean, tools: []string{untraced, floor, traced, baseline}},
		&comparison{title: "memory: empty launch", order: order{"launch", 1, 0.04}, measure: mean, tools: []string{untraced, floor, traced, baseline}},
	)
}

// budget gives each turn enough time for several capture periods, because a worker earns one while it waits for its turn.
func (b *bench) budget() {
	b.compare(b.worker(),
		&comparison{title: "budget: empty launch", order: order{"launch", 1, 0.6}, measure: mean, tools: []string{floorOff, budgeted}},
		&comparison{title: "budget: graph node, 2 µs", order: order{"busy-graph", 1, 1.5}, measure: mean, tools: []string{untraced, budgeted, largeBudget}},
	)
	b.compare(b.python(),
		&comparison{title: "budget: GPT-2, one token", order: order{"token", 1, 3}, measure: mean, tools: []string{untraced, budgeted, largeBudget}},
	)
}

// waits shows what the flush after each wait costs a Go program.
func (b *bench) waits() {
	b.run("objcopy", "--add-section", ".go.buildinfo=programs/null.c", "worker", "worker-go")
	b.compare(b.worker(), &comparison{title: "one launch and a wait", order: order{"launch-and-wait", 1, 0.04}, measure: mean, tools: []string{untraced, traced, asGo}})
}

// baseline shows whether a change has made the traced program slower.
func (b *bench) baseline() {
	if *earlier == "" {
		log.Fatal("name the gpuspan to compare with: -baseline FILE")
	}
	both := func(title string, o order, measure func(answer) float64) *comparison {
		return &comparison{title: title, order: o, measure: measure, tools: []string{baseline, traced}}
	}
	b.compare(b.worker(),
		both("NVTX range, 1 thread", order{"ranges", 1, 0}, median),
		both("NVTX range, 8 threads", order{"ranges", 8, 0}, median),
		both("empty launch, 1 thread", order{"launch", 1, 0.04}, mean),
		both("empty launch, 8 threads", order{"launch", 8, 0.04}, mean),
		both("launch with a pooled allocation", order{"pooled-launch", 1, 0.04}, mean),
		both("graph node, empty", order{"graph", 1, 0.04}, mean),
	)
	b.compare(b.python(), both("GPT-2, one token", order{"token", 1, 0.1}, median), both("GPT-2, training step", order{"train", 1, 0.15}, median))
}
