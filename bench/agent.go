package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

var everySpan = []string{"--max-trace-spans=0", "--max-spans-per-second=0"}

// usage is the time, CPU and memory that an agent took for some work.
type usage struct {
	answer
	seconds, cpu, peak, program, spans float64
}

// lastSpans is the time to wait for the agent to send the last spans of some work.
const lastSpans = 500 * time.Millisecond

// measure runs an order under a tool. It first runs the workload unmeasured for that many seconds, while the agent's memory grows.
func (b *bench) measure(t tool, first float64, o order) (u usage) {
	w := b.start(t, b.worker()...)
	defer w.stop()
	w.do(order{o.workload, 1, first})
	if t.name == floor {
		return usage{program: peakMiB(w.do(o).pid)}
	}
	time.Sleep(lastSpans)
	agent, began, spans := w.agent(), time.Now(), b.sink.spans.Load()
	cpu := cpuSeconds(agent)
	u.answer = w.do(o)
	u.seconds = time.Since(began).Seconds()
	time.Sleep(lastSpans)
	u.cpu, u.peak, u.program, u.spans = cpuSeconds(agent)-cpu, peakMiB(agent), peakMiB(u.pid), float64(b.sink.spans.Load()-spans)
	return u
}

func (b *bench) agent() {
	var r results
	for range *starts {
		for _, o := range []order{{"launch", 1, 1.5}, {"busy-graph", 1, 1.5}} {
			u := b.measure(b.under(traced, everySpan...), 1, o)
			r.add("every span, "+o.workload+": spans a second per core", u.spans/u.cpu)
			r.add("every span, "+o.workload+": kernels launched a second", u.units/u.seconds)
			r.add("every span, "+o.workload+": spans received for each kernel", u.spans/u.units)
		}
		o := order{"launch", 1, 3}
		u := b.measure(b.under(traced), 1, o)
		r.add("defaults: kernels a second", u.units/u.seconds)
		r.add("defaults: % of a core for 200,000 a second", 100*u.cpu/u.units*200_000)
		r.add("defaults: agent's peak, MiB", u.peak)
		r.add("defaults: program's peak beyond the null tool's, MiB", u.program-b.measure(b.tools()[1], 0, order{"launch", 1, 0.5}).program)
	}
	r.report("agent")
}

// scale measures the idle agent, and how its cost grows with the load. It needs no GPU, but if there is one,
// the idle program has started CUDA.
func (b *bench) scale() {
	var r results
	w := b.start(b.under(traced), b.worker()...)
	w.do(order{"ranges", 1, 0})
	time.Sleep(2 * time.Second)
	for agent := w.agent(); len(r.values["idle agent, % of a core"]) < *starts; {
		cpu := cpuSeconds(agent)
		time.Sleep(10 * time.Second) // long enough to include one export of metrics
		r.add("idle agent, % of a core", 100*(cpuSeconds(agent)-cpu)/10)
	}
	w.stop()
	for range 31 {
		began := time.Now()
		b.run(append(b.under(traced).wrapper, "true")...)
		r.add("gpuspan run -- true, ms", time.Since(began).Seconds()*1e3)
	}
	for range *starts {
		for name, o := range map[string]order{"base": {"steady-ranges", 2, 0.3}, "10 times as long": {"steady-ranges", 2, 3}, "10 times the threads": {"steady-ranges", 20, 0.3}} {
			u := b.measure(b.under(traced, everySpan...), 0, o)
			r.add(name+": agent's ns a range", 1e9*u.cpu/u.units)
			r.add(name+": agent's peak, MiB", u.peak)
		}
		cpu, peak := b.processes(10, order{"steady-ranges", 2, 0.3})
		r.add("10 times the processes: agent's ns a range", cpu)
		r.add("10 times the processes: agent's peak, MiB", peak)
	}
	r.report("scale")
}

// processes runs the same order in n processes under one agent. It returns the agent's CPU time for each range, and its peak memory.
func (b *bench) processes(n int, o order) (nsEach, peak float64) {
	script := fmt.Sprintf(`while read order; do echo $order >order; for i in $(seq %d); do NO_GPU=1 "$0" order "$2" & done; wait; done <"$1"`, n)
	w := b.start(b.under(traced, everySpan...), append([]string{"sh", "-c", script}, b.worker()...)...)
	defer w.stop()
	var units, cpu float64
	for _, o := range []order{{"ranges", 1, 0}, o} {
		w.send(o)
		for range n {
			units += w.receive().units
		}
		time.Sleep(lastSpans)
		if o.seconds == 0 {
			units, cpu = 0, cpuSeconds(w.agent())
		}
	}
	return 1e9 * (cpuSeconds(w.agent()) - cpu) / units, peakMiB(w.agent())
}

func (b *bench) recordings() {
	var r results
	for _, seconds := range []float64{0.7, 7} {
		path, name := filepath.Join(b.work, fmt.Sprint(seconds, ".gpuspan")), fmt.Sprint(seconds, " s of launches: ")
		w := b.start(b.under(traced, "--endpoint=none", "--output", path), b.worker()...)
		events := w.do(order{"launch", 1, seconds}).units * 1.002 // a range and a wait for each thousand
		w.stop()
		r.add(name+"events", events)
		r.add(name+"bytes an event", float64(must(os.Stat(path)).Size())/events)
		for range 5 {
			b.timeReport(&r, name, path, events)
		}
	}
	r.report("recordings")
}
