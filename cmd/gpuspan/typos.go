package main

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/recording"
)

// similar returns the names that begin with word, or are within two edits of it.
func similar(word string, names []string) []string {
	all := cobra.Command{SuggestionsMinimumDistance: min(2, (len(word)+1)/2)}
	for _, name := range names {
		all.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	return all.SuggestionsFor(word)
}

// hint names what may have been meant, or else where to look.
func hint(cmd *cobra.Command, prefix string, meant []string) string {
	if len(meant) == 0 {
		return "see " + cmd.CommandPath() + " --help"
	}
	return "did you mean " + prefix + strings.Join(meant, " or "+prefix) + "?"
}

func flagNames(cmd *cobra.Command) (names []string) {
	add := func(f *pflag.Flag) {
		if f.Name != "help" && !slices.Contains(names, f.Name) {
			names = append(names, f.Name)
		}
	}
	cmd.Flags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return names
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var meant []string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		word := unknown.GetSpecifiedName()
		short := unknown.GetSpecifiedShortnames()
		if short != "" { // as in -endpoint
			word, _, _ = strings.Cut(short, "=")
		}
		meant = similar(word, flagNames(cmd))
	}
	return fmt.Errorf("%w; %s", err, hint(cmd, "--", meant))
}

// normalize makes --max_overhead and --Max-Overhead mean --max-overhead.
func normalize(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
}

// checkBuiltIns mends cobra's own commands, which answer a typo with help and success.
func checkBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		found, rest, _ := root.Find(args)
		if found.HasSubCommands() {
			return noSuchCommand(found, rest)
		}
		return nil
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args, completion.RunE = noSuchCommand, func(*cobra.Command, []string) error {
		return errors.New("name a shell, as in: source <(gpuspan completion bash)")
	}
}

// noSuchCommand checks the arguments of a command that only has commands below it.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, below := range cmd.Commands() {
		names = append(names, below.Name())
	}
	meant := similar(args[0], names)
	for _, below := range cmd.Commands() {
		found, _, _ := below.Find(args[:1])
		if found != nil && found != below {
			meant = append(meant, below.Name()+" "+found.Name())
		}
	}
	_, err := exec.LookPath(args[0])
	if err == nil && !cmd.HasParent() {
		meant = append(meant, "run -- "+display.ShellWord(args[0]))
	} else if recording.Is(args[0]) && !cmd.HasParent() {
		meant = append(meant, "report "+display.ShellWord(args[0]))
	}
	return fmt.Errorf("there is no command %q; %s", args[0], hint(cmd, cmd.CommandPath()+" ", meant))
}
