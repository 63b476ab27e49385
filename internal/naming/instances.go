package naming

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
)

// TemplateArguments returns the text between the angle brackets of a kernel's full name. It is empty if the
// kernel is no template, or if its short name was taken from those arguments and not from the function.
func TemplateArguments(short, full string) string {
	depth, from := 0, -1
	for i, c := range full {
		switch {
		case c == '<' && depth == 0 && strings.HasSuffix(full[:i], short):
			depth, from = 1, i+1
		case c == '<':
			depth++
		case c == '>' && depth == 1 && from >= 0 && !strings.HasPrefix(full[i+1:], "::"):
			return strings.TrimSpace(full[from:i])
		case c == '>':
			depth--
			if depth == 0 {
				from = -1
			}
		}
	}
	return ""
}

var (
	scopes       = lazy.Regexp(`(\(anonymous namespace\)|\w+)::`)
	argumentWord = lazy.Regexp(`-?\w+`)
)

// Instances names the instances of a kernel template, given their [TemplateArguments], which must differ.
// Short lists of arguments are shown whole, and of long ones only the first words that tell them apart.
func Instances(short string, arguments []string) (names []string) {
	const longest = 32
	bare := make([]string, len(arguments))
	for i, text := range arguments {
		bare[i] = scopes().ReplaceAllString(text, "")
	}
	if slices.ContainsFunc(bare, func(text string) bool { return len(text) > longest }) {
		bare = differences(bare)
	}
	for i, text := range bare {
		name := short + "<" + text + ">"
		if slices.Contains(names, name) {
			name += fmt.Sprint(" #", i+1)
		}
		names = append(names, name)
	}
	return names
}

// differences shortens each text to its words at the first few places at which some texts part ways.
func differences(texts []string) []string {
	const mostWords = 4
	words := make([][]string, len(texts))
	for i, text := range texts {
		words[i] = argumentWord().FindAllString(text, -1)
	}
	at := func(text, place int) string {
		if place < len(words[text]) {
			return words[text][place]
		}
		return ""
	}
	shown, parted := make([][]string, len(texts)), make([]string, len(texts))
	for place, found, more := 0, 0, true; more && found < mostWords; place++ {
		parts := false
		more = false
		for i := range texts {
			more = more || place < len(words[i])
			for j := range i {
				parts = parts || parted[i] == parted[j] && at(i, place) != at(j, place)
			}
		}
		if !parts {
			continue
		}
		found++
		for i := range texts {
			parted[i] += " " + at(i, place)
			if at(i, place) != "" {
				shown[i] = append(shown[i], at(i, place))
			}
		}
	}
	short := make([]string, len(texts))
	for i := range texts {
		short[i] = "…" + strings.Join(shown[i], ", ") + "…"
	}
	return short
}
