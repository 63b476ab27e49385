package test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func flagsOf(t *testing.T, command string) []string {
	t.Helper()
	flags := testkit.Matches(`(?m)^  (?:-\w,| {3}) (--[\w-]+)`, cli(t, command, "--help").Stdout)
	if len(flags) < 3 {
		t.Fatalf("%s has the flags %q", command, flags)
	}
	return slices.DeleteFunc(flags, func(flag string) bool { return flag == "--help" })
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual := testkit.ReadFile(t, "../docs/configuration.md")
	commands := testkit.Matches(`(?m)^  ([a-z]+)  +[A-Z]`, cli(t, "--help").Stdout)
	if !slices.Contains(commands, "doctor") {
		t.Fatalf("the commands are %q", commands)
	}
	for _, command := range commands {
		if command != "help" && !strings.Contains(manual, "\ngpuspan "+command) {
			t.Errorf("docs/configuration.md lacks the command %s", command)
		}
		if slices.Contains([]string{"help", "version", "completion"}, command) {
			continue
		}
		cli(t, command, "--help").Prints(t, "Examples:\n  gpuspan "+command)
		for _, flag := range flagsOf(t, command) {
			if !regexp.MustCompile("`" + flag + "[ `]").MatchString(manual) {
				t.Errorf("docs/configuration.md lacks %s %s", command, flag)
			}
		}
	}
}
