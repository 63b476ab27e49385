// Package docs checks the manual against the source tree. The check of the flags needs the binary, and is in test/.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspan/gpuspan/internal/testkit"
)

func TestEveryAttributeIsInTheManual(t *testing.T) {
	for stage, pages := range map[string][]string{"output/otlp/spans": {"spans"}, "output/otlp/metrics": {"metrics"}, "job": {"spans", "frameworks"}} {
		var manual string
		for _, page := range pages {
			manual += testkit.ReadFile(t, page+".md")
		}
		var names []string
		sources, _ := filepath.Glob("../internal/" + stage + "/*.go")
		for _, source := range slices.DeleteFunc(sources, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			names = append(names, testkit.Matches(`"((?:gpuspan|nvtx|cuda|thread|process|error|hw|host|service|k8s|telemetry)\.[a-z_.]+)"`, testkit.ReadFile(t, source))...)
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
	pages, _ := filepath.Glob("*.md")
	examples, _ := filepath.Glob("../examples/*/README.md")
	for _, page := range append(append(pages, examples...), "../README.md", "../examples/README.md") {
		for _, link := range testkit.Matches(`\]\(([^):]+)\)`, testkit.ReadFile(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), file)
			if file == "" {
				target = page
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.ContainsFunc(testkit.Matches(`(?m)^#+ (.*)`, testkit.ReadFile(t, target)), func(heading string) bool {
				return anchor == strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			}) {
				t.Errorf("%s has a dead link to %s", page, link)
			}
		}
	}
}
