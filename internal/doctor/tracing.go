package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/capture/find"
	"github.com/gpuspan/gpuspan/internal/display"
)

const tryAnother = "try another CUPTI with --cupti PATH"

// An observation holds the events that arrived when the probe was traced.
type observation struct {
	probe
	crash    error
	ranges   int
	cupti    string // the notice that says which CUPTI was attached
	warnings []string
	launch   event.Call
	kernel   event.Work
}

func (s *observation) handle(ev event.Event) {
	// Only some events matter here.
	switch e := ev.(type) {
	case *event.Push:
		s.ranges++
	case *event.Notice:
		if e.Warning {
			s.warnings = append(s.warnings, e.Text)
		} else {
			s.cupti = e.Text
		}
	case *event.Call:
		if e.Op == event.OpKernel {
			s.launch = *e
		}
	case *event.Work:
		if e.Kernel.Name == probeName {
			s.kernel = *e
		}
	}
}

func trace(ctx context.Context, option cupti.Option) (*observation, error) {
	listener, err := cupti.Listen(option)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	env, err := listener.Environ(os.Environ())
	if err != nil {
		return nil, err
	}
	s := new(observation)
	running, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		s.probe, s.crash = runProbe(ctx, env)
	}()
	listener.Run(running, s.handle)
	return s, ctx.Err()
}

func checkTracing(ctx context.Context, chosen string, cudaWorks bool, report func(Check)) {
	off := strings.EqualFold(chosen, "off")
	var unusable error
	if chosen != "" && !off {
		chosen, unusable = find.Resolve(chosen)
	}
	option, gpu := cupti.WithoutGPU(), cudaWorks && !off && unusable == nil
	if gpu {
		option = cupti.WithCUPTI(chosen)
	}
	s, err := trace(ctx, option)
	ranges := checkRanges(s, err)
	report(ranges)
	library := Check{Subject: "CUPTI", Verdict: Skipped, Found: "--cupti is off"}
	switch {
	case unusable != nil:
		library = failure("CUPTI", unusable.Error(), tryAnother)
	case gpu && ranges.Verdict == OK:
		library = s.checkCUPTI(chosen)
	case !off:
		library.Found = "it could not be tried; " + candidates(chosen)
	}
	report(library)
	if library.Verdict == OK {
		report(s.checkKernel())
	} else {
		report(Check{Subject: "kernel", Verdict: Skipped, Found: "it needs CUPTI"})
	}
}

func checkRanges(s *observation, err error) Check {
	if err == nil && s.ranges == 0 {
		err = errors.New(strings.Join(append([]string{"a range did not arrive"}, s.warnings...), ": "))
	}
	if err != nil {
		return failure("ranges", err.Error(), "allow memfd_create and abstract Unix sockets in this sandbox")
	}
	return Check{Subject: "ranges", Found: "the capture library loads, and an NVTX range arrived"}
}

func candidates(chosen string) string {
	if chosen != "" {
		return "--cupti names " + chosen
	}
	found := find.Search(os.Getenv)
	if len(found) > 0 {
		return fmt.Sprintf("the first choice is in %s, by way of %s", found[0].Path, found[0].Why)
	}
	return "none was found in the usual places"
}

func (s *observation) checkCUPTI(chosen string) Check {
	switch {
	case s.cupti == "" && s.crash != nil:
		return Check{"CUPTI", Failed, "the traced process " + s.crash.Error(), tryAnother}
	case s.cupti == "" && len(s.warnings) > 0:
		return failure("CUPTI", s.warnings[len(s.warnings)-1], tryAnother)
	case s.cupti == "":
		return Check{"CUPTI", Failed, "the driver did not load the capture library", "run gpuspan without setuid or capabilities, and outside any other profiler"}
	case chosen != "":
		return Check{Subject: "CUPTI", Found: s.cupti + ", as --cupti asks"}
	}
	_, path, _ := strings.Cut(s.cupti, " from ")
	why, found := "the dynamic loader", find.Search(os.Getenv)
	i := slices.IndexFunc(found, func(f find.Folder) bool { return filepath.Clean(f.Path) == filepath.Dir(path) })
	if i >= 0 {
		why = found[i].Why
	}
	if i > 0 {
		why += ", since the one in " + found[0].Path + " does not suit"
	}
	return Check{Subject: "CUPTI", Found: s.cupti + ", by way of " + why + ". A program that has its own, as PyTorch does, uses that"}
}

func (s *observation) checkKernel() Check {
	problem := ""
	switch k := &s.kernel; {
	case s.crash != nil:
		problem = "the traced process " + s.crash.Error()
	case s.Failed != "":
		problem = "only when traced, " + s.problem()
	case k.Op == 0:
		problem = "it ran, but CUPTI did not report it"
	case k.Start == 0:
		problem = "CUPTI reported it without valid times"
	case k.Correlation != s.launch.Correlation:
		problem = "CUPTI did not tie it to its launch"
	default:
		return Check{Subject: "kernel", Found: "traced one from its launch to GPU " + fmt.Sprint(k.Device) + ", where it ran for " + display.Duration(k.End-k.Start)}
	}
	return failure("kernel", strings.Join(append([]string{problem}, s.warnings...), ": "), tryAnother)
}
