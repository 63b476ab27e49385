package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// replay needs no GPU: it times the commands that read a real recording, made long by repeating it.
func (b *bench) replay() {
	var r results
	for _, wanted := range []int{500_000, 5_000_000} {
		path, name := filepath.Join(b.work, fmt.Sprint(wanted, ".gpuspan")), fmt.Sprint(wanted, " events: ")
		events := float64(lengthen(*source, path, wanted))
		for range *rounds {
			b.timeReport(&r, name, path, events)
			before := b.sink.spans.Load()
			cpu := b.export(path, everySpan...)
			r.add(name+"export, every span: spans a second per core", float64(b.sink.spans.Load()-before)/cpu)
			r.add(name+"export, defaults: events a second per core", events/b.export(path))
		}
	}
	r.report("replay")
}

func (b *bench) timeReport(r *results, name, path string, events float64) {
	began := time.Now()
	peak := peakOf(exec.Command(b.gpuspan, "report", path))
	r.add(name+"report, million events a second", events/1e6/time.Since(began).Seconds())
	r.add(name+"report's peak, MiB", peak)
}

// export returns the seconds of CPU that it took.
func (b *bench) export(path string, flags ...string) float64 {
	state := b.run(slices.Concat([]string{b.gpuspan, "export", "--endpoint", b.sink.endpoint}, flags, []string{path})...)
	return (state.UserTime() + state.SystemTime()).Seconds()
}

// lengthen repeats the run of a recording's one process, until there are that many ranges and GPU
// operations. It returns how many there are.
func lengthen(from, to string, wanted int) (events int) {
	w := must(recording.Create(to, 0, recording.Limit{Bytes: -1}, func(text string) { log.Fatal(text) }))
	var shift offset
	for round := 0; events < wanted; round++ {
		var length offset
		var began int64
		for ev := range eventsOf(from) {
			// Only some events matter here.
			switch e := ev.(type) {
			case *job.Start:
				began = e.Time
				if round > 0 {
					continue
				}
			case *event.Clock, *event.ProcessStart, *event.Notice:
				if round > 0 {
					continue
				}
			case *event.ProcessEnd, *job.End:
				length.time = e.Head().Time - began
				if events < wanted {
					continue
				}
			case *event.Call:
				length.correlation = max(length.correlation, e.Correlation)
			case *event.Push, *event.RangeStart, *event.Work:
				events++
			}
			w.Write(shift.apply(ev))
		}
		if events == 0 {
			log.Fatalf("%s has no ranges and no GPU work", from)
		}
		shift = offset{shift.time + length.time, shift.correlation + length.correlation}
	}
	w.Close()
	return events
}

func eventsOf(path string) iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		reader := must(recording.Open([]string{path}))[0]
		defer reader.Close()
		for {
			if ev, err := reader.Next(); errors.Is(err, io.EOF) || !yield(must(ev, err)) {
				return
			}
		}
	}
}

// An offset moves events to a later round.
type offset struct {
	time        int64
	correlation uint32
}

func (o offset) apply(ev event.Event) event.Event {
	ev.Head().Time += o.time
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Call:
		e.Correlation += o.correlation
	case *event.Return:
		e.Correlation += o.correlation
	case *event.Work:
		e.Start, e.End, e.Correlation = e.Start+o.time, e.End+o.time, e.Correlation+o.correlation
	case *event.Compile:
		e.Start, e.End, e.Correlation = e.Start+o.time, e.End+o.time, e.Correlation+o.correlation
	case *event.Watermark:
		if e.GPU != 0 {
			e.GPU += o.time
		}
	}
	return ev
}
