package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const variablePrefix = "GPUSPAN_"

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// given reports whether a flag of run's has a value from the user.
func given(cmd *cobra.Command, flag string) bool {
	return cmd.Flags().Changed(flag) || strings.TrimSpace(os.Getenv(variableOf(flag))) != ""
}

// readVariables sets the flags that cmd shares with run, where the command line has not.
func readVariables(cmd, run *cobra.Command) (err error) {
	var known []string
	for _, name := range flagNames(run) {
		known = append(known, variableOf(name))
		flag, value := cmd.Flags().Lookup(name), strings.TrimSpace(os.Getenv(variableOf(name)))
		// GPUSPAN_OUTPUT names run's recording, so it does not apply to the --output of other commands.
		if flag == nil || flag.Changed || value == "" || name == "output" && cmd != run {
			continue
		}
		if failure := setFromVariable(flag, value); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is %q: %w", variableOf(name), value, failure))
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if cmd == run && strings.HasPrefix(strings.ToUpper(name), variablePrefix) && !slices.Contains(known, name) {
			meant := similar(name, known)
			if len(meant) > 0 {
				say("%s is ignored; did you mean %s?", name, strings.Join(meant, " or "))
			}
		}
	}
	return err
}

func setFromVariable(flag *pflag.Flag, value string) error {
	if flag.Value.Type() == "stringArray" {
		return flag.Value.(pflag.SliceValue).Replace(strings.Split(value, "\n"))
	}
	return flag.Value.Set(value)
}
