// Package lazy makes things on first use: regular expressions, which would slow every start of the executable, and maps.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant pattern when it is first called.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
