package testkit

import (
	"os"
	"regexp"
	"testing"
)

// ReadFile returns a file's content, and stops the test if it cannot be read.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// Matches returns the first group of each match of a regular expression in text.
func Matches(pattern, text string) (groups []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, m[1])
	}
	return groups
}
