// Package naming decides what ranges and GPU work are called, in spans, metrics and the summary.
package naming

import (
	"cmp"
	"iter"
	"regexp"
	"strings"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/memo"
)

const unnamed = "(unnamed)"

// maxCachedText bounds the bytes of the cache in a [Labels] or a [Patterns].
const maxCachedText = 4 << 20

// Source says who made a range.
type Source uint8

// The sources of ranges.
const (
	Program  Source = iota // the traced program's own code
	Library                // a library that makes a range for each of its operations
	Compiler               // a compiler that makes a range for each of its passes
)

// A Label is what a range or mark is called: its message, without ids and shapes.
type Label struct {
	Name   string
	Source Source
}

// Labels derives labels from messages. The zero value is ready to use.
type Labels struct {
	xla memo.Table[string, Label]
}

// Of returns the label of a message.
func (l *Labels) Of(domain, message string) Label {
	if isXLA(message) {
		label, known := l.xla.Get(message)
		if !known {
			label = xlaLabel(message)
			l.xla.Put(message, label, len(message)+len(label.Name), maxCachedText)
		}
		if domain != XLADomain {
			label.Source = Program
		}
		return label
	}
	name, _ := split(message)
	label := Label{Name: cmp.Or(name, unnamed)}
	// PyTorch adds ids to the program's own record_function ranges too, so ids alone do not mark an operator.
	operator := strings.HasPrefix(name, "aten::") || len(name) < len(message) &&
		(domain == PyTorchDomain || strings.Contains(name, "::") || strings.HasPrefix(name, "nccl:"))
	if operator || domain == "NCCL" || domain == "CCCL" || domain == XLADomain {
		label.Source = Library
	}
	return label
}

// Details returns the ids and shapes that the label of a message leaves out.
func Details(message string) iter.Seq[Detail] {
	return func(yield func(Detail) bool) {
		if isXLA(message) {
			xlaDetails(message, yield)
			return
		}
		_, details := split(message)
		if details != nil {
			details(message, yield)
		}
	}
}

// A Detail is an id or a shape that a framework put in a message.
type Detail struct{ Framework, Key, Value string }

// A detailParser yields the details of a message, until yield returns false.
type detailParser func(message string, yield func(Detail) bool)

var (
	vllmStep      = lazy.Regexp(`^execute_context_(?P<context_requests>\d+)\((?P<context_tokens>\d+)\)_generation_(?P<generation_requests>\d+)\((?P<generation_tokens>\d+)\)$`)
	denoisingStep = lazy.Regexp(`^denoising_step_(?P<step>\d+)_t(?P<timestep>[\d.]+)$`)
)

// split returns the part of a message that is its name, and the parser for the other parts.
// If no framework's format matches, the name is the whole message and the parser is nil.
func split(message string) (name string, details detailParser) {
	if rest, ok := strings.CutPrefix(message, layerPrefix); ok {
		if name, _, ok := strings.Cut(rest, "'"); ok {
			return name, layerDetails
		}
	}
	at := pytorchSuffix(message)
	if at > 0 {
		return message[:at], pytorchDetails
	}
	if strings.HasSuffix(message, "]") {
		if name, _, ok := strings.Cut(message, shapesInfix); ok && name != "" {
			return name, shapesDetails
		}
	}
	switch {
	case strings.HasPrefix(message, "execute_context_") && vllmStep().MatchString(message):
		return "execute", groups("vllm", vllmStep())
	case strings.HasPrefix(message, "denoising_step_") && denoisingStep().MatchString(message):
		return "denoising_step", groups("sglang", denoisingStep())
	}
	return message, nil
}

// groups returns a parser that yields a detail for each named group of a regular expression.
func groups(framework string, form *regexp.Regexp) detailParser {
	return func(message string, yield func(Detail) bool) {
		for i, value := range form.FindStringSubmatch(message) {
			if i > 0 && !yield(Detail{framework, form.SubexpNames()[i], value}) {
				return
			}
		}
	}
}

// Hash returns the FNV-1a hash of s, which is the same on every machine and in every release.
func Hash(s string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}
