package correlate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gpuspan/gpuspan/internal/memo"
)

// defaultDomain is what a [Filter] calls the domain that has no name.
const defaultDomain = "default"

// A Filter leaves ranges and marks out, as if the program had not made them. In its patterns,
// * stands for any text and ? for any character. An empty Include list includes everything.
type Filter struct {
	IncludeDomains, ExcludeDomains []string
	IncludeNames, ExcludeNames     []string
}

// DropsDomain reports whether f leaves a whole domain out.
func (f Filter) DropsDomain(domain string) bool {
	compiled := f.compile()
	return compiled.domains.drops(domain)
}

// A filter is a compiled [Filter].
type filter struct {
	domains, names choice
	set            bool // it has at least one pattern
}

// A choice filters either domains or names, and caches its answers.
type choice struct {
	include, exclude *regexp.Regexp
	dropped          memo.Table[string, bool]
}

func (f Filter) compile() filter {
	return filter{
		choice{include: anyOf(f.IncludeDomains), exclude: anyOf(f.ExcludeDomains)},
		choice{include: anyOf(f.IncludeNames), exclude: anyOf(f.ExcludeNames)},
		len(f.IncludeDomains)+len(f.ExcludeDomains)+len(f.IncludeNames)+len(f.ExcludeNames) > 0,
	}
}

func anyOf(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	wildcards := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".")
	var choices []string
	for _, pattern := range patterns {
		choices = append(choices, wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))))
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)$`)
}

// drops is kept short, so that a run without patterns pays only for an inlined test.
func (f *filter) drops(domain, name string) bool {
	return f.set && f.dropsEither(domain, name)
}

func (f *filter) dropsEither(domain, name string) bool {
	return f.domains.drops(cmp.Or(domain, defaultDomain)) || f.names.drops(name)
}

func (c *choice) drops(text string) bool {
	if c.include == nil && c.exclude == nil {
		return false
	}
	dropped, known := c.dropped.Get(text)
	if !known {
		dropped = c.include != nil && !c.include.MatchString(text) || c.exclude != nil && c.exclude.MatchString(text)
		c.dropped.Put(strings.Clone(text), dropped, len(text), maxNameText)
	}
	return dropped
}
