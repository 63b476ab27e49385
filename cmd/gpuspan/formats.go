package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A format is a kind of output, and the endings of files that imply it.
type format struct {
	name    string
	endings []string
}

func formatNames(formats []format) (names []string) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// formatFlag adds --format, whose default is the first of formats.
func formatFlag(f *pflag.FlagSet, name *string, formats ...format) {
	names := formatNames(formats)
	f.StringVar(name, "format", "", "`NAME` of the format: "+strings.Join(names, ", ")+" (default: by the output's ending, else "+names[0]+")")
	_ = f.SetAnnotation("format", choices, names)
}

// chooseFormat returns the format with the given name or, without a name, the one that the ending of
// path implies. It returns "" if there is neither.
func chooseFormat(name, path string, formats ...format) (string, error) {
	for _, f := range formats {
		implied := func(ending string) bool { return strings.HasSuffix(strings.ToLower(path), ending) }
		if strings.EqualFold(name, f.name) || name == "" && slices.ContainsFunc(f.endings, implied) {
			return f.name, nil
		}
	}
	if name == "" {
		return "", nil
	}
	return "", fmt.Errorf("there is no format %q; there are %s", name, strings.Join(formatNames(formats), ", "))
}
