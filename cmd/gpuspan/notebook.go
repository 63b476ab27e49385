package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpuspan/gpuspan/internal/session"
)

// serveNotebook is the agent of %%gpuspan. It takes its settings from the variables of run.
func serveNotebook() error {
	var c session.Config
	cmd := new(cobra.Command)
	runFlags(cmd.Flags(), &c)
	if err := readVariables(cmd, cmd); err != nil {
		return err
	}
	_ = os.WriteFile("/proc/self/comm", []byte("gpuspan-agent"), 0)
	return session.ServeNotebook(c, os.Stdin, os.Stdout)
}
