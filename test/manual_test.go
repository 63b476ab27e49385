package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func matches(pattern, text string) (groups []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}

func flagsOf(t *testing.T, command string) []string {
	t.Helper()
	flags := matches(`(?m)^  (?:-\w,| {3}) (--[\w-]+)`, cli(t, command, "--help").Stdout)
	if len(flags) < 3 {
		t.Fatalf("%s has the flags %q", command, flags)
	}
	return slices.DeleteFunc(flags, func(flag string) bool { return flag == "--help" })
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual := read(t, "../docs/configuration.md")
	commands := matches(`(?m)^  ([a-z]+)  +[A-Z]`, cli(t, "--help").Stdout)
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

func TestEveryAttributeIsInTheManual(t *testing.T) {
	for stage, pages := range map[string][]string{"output/otlp/spans": {"spans"}, "output/otlp/metrics": {"metrics"}, "job": {"spans", "frameworks"}} {
		var manual string
		for _, page := range pages {
			manual += read(t, "../docs/"+page+".md")
		}
		var names []string
		sources, _ := filepath.Glob("../internal/" + stage + "/*.go")
		for _, source := range slices.DeleteFunc(sources, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			names = append(names, matches(`"((?:gpuspan|nvtx|cuda|thread|process|error|hw|host|service|k8s|telemetry)\.[a-z_.]+)"`, read(t, source))...)
		}
		for _, name := range names {
			// One that ends in a dot is a prefix.
			if !strings.Contains(manual, "`"+name+"`") && (!strings.HasSuffix(name, ".") || !strings.Contains(manual, "`"+name)) {
				t.Errorf("%v lack %s", pages, name)
			}
		}
		if len(names) == 0 {
			t.Errorf("%s has no attributes", stage)
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	examples, _ := filepath.Glob("../examples/*/README.md")
	for _, page := range append(append(pages, examples...), "../README.md", "../examples/README.md") {
		for _, link := range matches(`\]\(([^):]+)\)`, read(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(matches(`(?m)^#+ (.*)`, read(t, target)), func(heading string) bool {
				return anchor == strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			}) {
				t.Errorf("%s has a dead link to %s", page, link)
			}
		}
	}
}
