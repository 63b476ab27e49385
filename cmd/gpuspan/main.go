// Command gpuspan turns a GPU program's NVTX ranges and CUDA work into OpenTelemetry spans.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/device"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/doctor"
	"github.com/gpuspan/gpuspan/internal/session"
	"github.com/gpuspan/gpuspan/internal/supervise"
)

// usageStatus is the exit status for bad input.
const usageStatus = 2

func main() {
	// Libraries log to stderr, which the traced program shares.
	log.SetFlags(0)
	log.SetPrefix("gpuspan: ")
	var status int
	var err error
	switch strings.Join(os.Args[1:], " ") {
	case supervise.PipelineCommand:
		err = supervise.ServePipeline()
	case device.SamplerCommand:
		err = device.ServeSampler()
	case doctor.ProbeCommand:
		err = doctor.ServeProbe()
	case session.NotebookCommand:
		err = serveNotebook()
	default:
		err = newRoot(&status).Execute()
	}
	if err != nil {
		prefix := "gpuspan: "
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(os.Stderr, prefix+display.Printable(strings.TrimSpace(line)))
			prefix = "  "
		}
		status = usageStatus
	}
	os.Exit(status)
}

func newRoot(status *int) *cobra.Command {
	run := newRun(status)
	root := &cobra.Command{
		Use:   "gpuspan",
		Short: "Turn a GPU program's NVTX ranges and CUDA work into OpenTelemetry spans",
		Example: `  gpuspan doctor                     # can this machine be traced?
  gpuspan run -- python train.py     # to a collector on this machine, or else to a recording
  gpuspan report                     # where did that recording's time go?`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd == run {
				signal.Ignore(syscall.SIGPIPE) // a warning to a broken stderr must not end the job
			}
			return readVariables(cmd, run)
		},
	}
	root.Flags().SetInterspersed(false) // so that gpuspan python -m x is told about run
	root.PersistentFlags().BoolVarP(&quiet, "quiet", "q", false, "print only results, and what went wrong")
	root.SetVersionTemplate("gpuspan {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(run, newExport(status), newReport(), newDiff(status), newCtl(status), newDoctor(status), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "gpuspan", root.Version) },
	})
	root.SetGlobalNormalizationFunc(normalize)
	for _, cmd := range append(root.Commands(), root) {
		cmd.Flags().VisitAll(useToggles)
		cmd.PersistentFlags().VisitAll(useToggles)
		addCompletions(cmd)
	}
	checkBuiltIns(root)
	return root
}

func version() string {
	v := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
