package main

import (
	"log"
	"strings"
	"time"
)

// counters measures what it costs to watch a GPU, by default and with --counters. Watching would slow every program on the GPU,
// so the variants cannot take turns. Instead one untraced program is timed before, while and after a gpuspan beside it watches.
func (b *bench) counters() {
	var r results
	timed := b.start(tool{untraced, nil}, b.worker()...)
	timeWorkloads(timed)
	before := timeWorkloads(timed)
	for range *starts {
		for _, t := range []tool{b.under("defaults"), b.under("--counters", "--counters")} {
			watcher := b.start(t, b.worker()...)
			watcher.do(order{"launch", 1, 0})
			time.Sleep(time.Second) // for NVML to start
			pids := map[string]int{"agent": watcher.agent()}
			if t.name == "--counters" {
				pids["sampler"] = childOf(pids["agent"], "gpuspan-counter")
				if pids["sampler"] == 0 {
					watcher.stop()
					log.Fatalf("the counters are not being sampled:\n%s", strings.TrimSpace(watcher.output.String()))
				}
			}
			began, cpu := time.Now(), map[string]float64{}
			for name, pid := range pids {
				cpu[name] = cpuSeconds(pid)
			}
			during := timeWorkloads(timed)
			for name, pid := range pids {
				r.add(t.name+": "+name+", % of a core", 100*(cpuSeconds(pid)-cpu[name])/time.Since(began).Seconds())
				r.add(t.name+": "+name+"'s peak, MiB", peakMiB(pid))
			}
			watcher.stop()
			after := timeWorkloads(timed)
			for workload := range during {
				r.add(t.name+": "+workload+", watched / unwatched", 2*during[workload]/(before[workload]+after[workload]))
				r.add("spread: "+workload+", unwatched / unwatched", after[workload]/before[workload])
			}
			before = after
		}
	}
	timed.stop()
	r.report("counters")
}

// timeWorkloads returns the time of a workload that is bound by the GPU, and of one that is bound by the host.
// Each is a mean over several readings.
func timeWorkloads(w *worker) map[string]float64 {
	times := map[string]float64{}
	for _, workload := range []string{"busy-graph", "launch"} {
		times[workload] = w.do(order{workload, 1, 0.5}).mean
	}
	return times
}
