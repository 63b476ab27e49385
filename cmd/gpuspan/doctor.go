package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/doctor"
)

var verdicts = [...]struct{ word, colour string }{
	doctor.OK: {"ok", "32"}, doctor.Warning: {"warn", "33"}, doctor.Failed: {"FAIL", "1;31"}, doctor.Skipped: {"skip", "2"},
}

func newDoctor(status *int) *cobra.Command {
	var c doctor.Config
	cmd := &cobra.Command{
		Use:   "doctor [flags]",
		Short: "Check that this machine can be traced, and say how to fix it if not",
		Long: `Check the driver, the devices, CUPTI, permissions, counters and the collector, and trace one real kernel.
The collector is sent one span, as the service gpuspan-doctor. The exit status is 1 if a check fails.`,
		Example: `  gpuspan doctor
  gpuspan doctor --endpoint https://collector:4317 --cupti /usr/local/cuda`,
		Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			doctor.Examine(cmd.Context(), c, func(check doctor.Check) {
				if check.Verdict == doctor.Failed {
					*status = 1
				}
				if !quiet || check.Verdict == doctor.Failed || check.Verdict == doctor.Warning {
					printCheck(check)
				}
			})
		},
	}
	collectorFlags(cmd.Flags(), &c.Endpoint, &c.Protocol)
	cuptiFlag(cmd.Flags(), &c.CUPTI)
	return cmd
}

func printCheck(check doctor.Check) {
	v := verdicts[check.Verdict]
	word := fmt.Sprintf("%-4s", v.word)
	if takesColour(os.Stdout) {
		word = "\x1b[" + v.colour + "m" + word + "\x1b[0m"
	}
	fmt.Printf("%s  %-11s  %s\n", word, check.Subject, display.Printable(check.Found))
	if check.Fix != "" {
		fmt.Printf("%17s  %s\n", "fix:", display.Printable(check.Fix))
	}
}
