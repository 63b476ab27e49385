package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// checkReading refuses a command line of run's that may not mean what it parses as. words are all
// of gpuspan's arguments, and end with command.
func checkReading(cmd *cobra.Command, words, command []string) error {
	before := words[:len(words)-len(command)]
	var lastSwitch string // the word before the command, if that is a switch without a value
	for i := 0; i < len(before); i++ {
		word, flag := before[i], flagOf(cmd, before[i])
		lastSwitch = ""
		switch {
		case flag == nil || strings.Contains(word, "="):
		case flag.NoOptDefVal != "":
			lastSwitch = word
		case i+1 < len(before):
			i++
			value := before[i]
			if strings.HasPrefix(value, "--") || flagOf(cmd, value) != nil {
				return fmt.Errorf("%s lacks its value, and would take %q for it; give one, or write --%s=%s if that is meant", word, value, flag.Name, value)
			}
		}
	}
	if cmd.ArgsLenAtDash() == 0 || len(command) < 2 || cmd.Flags().NFlag() == 0 {
		return nil
	}
	if _, err := parseSwitch(command[0]); err == nil && lastSwitch != "" {
		return fmt.Errorf("%q would be run as the command; write %s=%s, or put -- before the command", command[0], lastSwitch, command[0])
	}
	// A flag that is not gpuspan's shows that the words before a later -- are a command, as in sh -c LINE -- ARG.
	dash := slices.Index(command, "--")
	foreign := func(word string) bool { return strings.HasPrefix(word, "-") && flagOf(cmd, word) == nil }
	if dash > 0 && !slices.ContainsFunc(command[:dash], foreign) {
		return fmt.Errorf("%q would be run as the command, though -- comes later; quote a value of several words, or put -- before the command", command[0])
	}
	return nil
}

// flagOf returns the flag that a word names, or nil. Of several short ones it returns the last.
func flagOf(cmd *cobra.Command, word string) (flag *pflag.Flag) {
	name, _, _ := strings.Cut(word, "=")
	if long, ok := strings.CutPrefix(name, "--"); ok {
		flag = cmd.Flags().Lookup(long)
	} else if letters, ok := strings.CutPrefix(name, "-"); ok {
		for i := range len(letters) {
			flag = cmd.Flags().ShorthandLookup(letters[i : i+1])
			if flag == nil || flag.NoOptDefVal == "" && i < len(letters)-1 { // the rest is its value
				return nil
			}
		}
	}
	if flag != nil && flag.Name == "help" {
		return nil
	}
	return flag
}
