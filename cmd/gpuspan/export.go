package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/session"
)

func newExport(status *int) *cobra.Command {
	var c session.ExportConfig
	cmd := &cobra.Command{
		Use:   "export [flags] FILE...",
		Short: "Send recordings to a collector",
		Long: `Send recordings to a collector. With the same flags, the spans and their ids are those of the live
run. The exit status is 1 if the collector did not take them all.`,
		Example: "  gpuspan export --endpoint http://localhost:4317 run.gpuspan",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("there is no recording to export; make one with gpuspan run --output FILE")
			}
			for _, path := range paths {
				s, err := session.Replay(cmd.Context(), path, c, cmd.ErrOrStderr())
				if err != nil {
					return err
				}
				fmt.Fprint(cmd.ErrOrStderr(), s)
				if s.Ledger.Lost[ledger.Rejected]+s.Ledger.Lost[ledger.Undelivered] > 0 {
					*status = 1
				}
			}
			return nil
		},
	}
	exportFlags(cmd.Flags(), &c)
	return cmd
}
