package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/recording"
	"github.com/gpuspan/gpuspan/internal/session"
	"github.com/gpuspan/gpuspan/internal/supervise"
)

func newRun(status *int) *cobra.Command {
	var c session.Config
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Trace a command and all its descendants",
		Long: `Trace a command and all its descendants. Spans are sent while it runs, and a summary follows on
stderr. Stdin, stdout, the terminal, signals and the exit status are the command's own.

With no collector, it keeps a recording for gpuspan report.

Each flag has a variable: GPUSPAN_MAX_OVERHEAD=1 is --max-overhead 1. A flag wins over its variable.`,
		Example: `  gpuspan run -- python train.py
  gpuspan run --endpoint https://collector:4317 --service trainer -- ./train --epochs 3
  gpuspan run --output 'run-%h-%p.gpuspan' -- ./app`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := checkReading(cmd, os.Args[1:], args); err != nil {
				return err
			}
			switch {
			case len(args) == 0:
				return errors.New("there is no command to trace; try: gpuspan run -- python train.py")
			case given(cmd, "max-overhead") && (c.MaxOverhead == 0 || c.MaxOverhead > 1000):
				return errors.New("--max-overhead must be above 0, and at most 1000; --cupti off traces ranges alone")
			case c.Counters && strings.EqualFold(c.CUPTI, "off"):
				return errors.New("--counters needs CUPTI; leave out --cupti off")
			case c.ProfilerAPI && strings.EqualFold(c.CUPTI, "off"):
				return errors.New("--cuda-profiler-api needs CUPTI to see those calls; leave out --cupti off")
			}
			c.Argv, c.Store, c.Quiet = args, true, quiet
			*status, err = supervise.Run(c)
			return err
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false) // flags after the command are the command's
	runFlags(f, &c)
	return cmd
}

func runFlags(f *pflag.FlagSet, c *session.Config) {
	exportFlags(f, &c.ExportConfig)
	f.StringVarP(&c.Output, "output", "o", "", "also keep a recording in a new `FILE`; %h is the host, %p the pid, %r the rank")
	c.OutputLimit.Bytes = recording.DefaultLimit
	f.Var((*size)(&c.OutputLimit.Bytes), "max-output-size", "delete the recording's oldest events beyond this size; 0: never")
	f.BoolVar(&c.OutputLimit.Rotate, "rotate", false, "split the recording into quarters from the start, so that three always remain")
	cuptiFlag(f, &c.CUPTI)
	f.BoolVar(&c.WholeGraphs, "whole-graphs", false, "trace each CUDA graph as one piece of work, and time none of its nodes")
	f.BoolVar(&c.KernelParams, "kernel-params", false, "add the size of each of a kernel's parameters")
	c.Stacks = session.StackChoices[0]
	f.Var((*stackChoice)(&c.Stacks), "stacks", "name the code behind waits and a share of the launches (waits), behind every launch and range (all), or none (off)")
	f.BoolVar(&c.Operators, "operators", false, "make a range of each PyTorch operator, and give backward kernels their forward line")
	f.BoolVar(&c.Tensors, "tensors", false, "record PyTorch's own allocations, to name the lines whose tensors hold the GPU's memory")
	f.BoolVar(&c.Counters, "counters", false, "sample the GPU's hardware counters, to say what bounds each step, range and kernel")
	f.Var((*percentage)(&c.MaxOverhead), "max-overhead", "capture GPU work only part of the time, so as to slow the program by no more than this")
	f.BoolVar(&c.Paused, "paused", false, "capture nothing until gpuspan ctl resume")
	f.BoolVar(&c.ProfilerAPI, "cuda-profiler-api", false, "capture only between the program's cudaProfilerStart and cudaProfilerStop")
	c.BufferMiB = session.DefaultBufferMiB
	f.Var((*bufferSize)(&c.BufferMiB), "buffer-mib", "the most memory, in `MiB`, that unread events may take in each process")
	c.SpoolSize = session.DefaultSpoolSize
	f.Var((*size)(&c.SpoolSize), "spool-size", "the most that all your spools together keep of what a collector has not taken; 0: nothing")
	c.RingSize = recording.DefaultRingSize
	f.Var((*size)(&c.RingSize), "ring-size", "with a collector, the most memory for the last 30 s, which are saved after a crash or a hang; 0: none")
	durationFlag(f, &c.ExitTimeout, "exit-timeout", session.DefaultExitTimeout, "once the command has ended, give up after this long without progress")
}
