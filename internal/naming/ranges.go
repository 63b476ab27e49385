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
	Program  Source = iota
	Library         // unasked, for each of its operations
	Compiler        // likewise, for each of its passes
)

// A Label is what a range or mark is called: its message, without ids and shapes.
type Label struct {
	Name   string
	Source Source
}

// Labels labels messages. The zero value is ready to use.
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
	// PyTorch adds ids to a program's own record_function too.
	operator := strings.HasPrefix(name, "aten::") || len(name) < len(message) && (strings.Contains(name, "::") || strings.HasPrefix(name, "nccl:"))
	if operator || domain == "NCCL" || domain == "CCCL" || domain == XLADomain {
		label.Source = Library
	}
	return label
}

// Details returns what the label of a message leaves out.
func Details(message string) iter.Seq[Detail] {
	return func(yield func(Detail) bool) {
		if isXLA(message) {
			xlaDetails(message, yield)
		} else if _, details := split(message); details != nil {
			details(message, yield)
		}
	}
}

// A Detail is an id or a shape that a framework put in a message.
type Detail struct{ Framework, Key, Value string }

type detailer func(message string, yield func(Detail) bool)

var (
	vllmStep      = lazy.Regexp(`^execute_context_(?P<context_requests>\d+)\((?P<context_tokens>\d+)\)_generation_(?P<generation_requests>\d+)\((?P<generation_tokens>\d+)\)$`)
	denoisingStep = lazy.Regexp(`^denoising_step_(?P<step>\d+)_t(?P<timestep>[\d.]+)$`)
)

// split recognises the forms whose name is a part of the message.
func split(message string) (name string, details detailer) {
	if rest, ok := strings.CutPrefix(message, layerPrefix); ok {
		if name, _, ok := strings.Cut(rest, "'"); ok {
			return name, layerDetails
		}
	}
	if at := pytorchSuffix(message); at > 0 {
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

func groups(framework string, form *regexp.Regexp) detailer {
	return func(message string, yield func(Detail) bool) {
		for i, value := range form.FindStringSubmatch(message) {
			if i > 0 && !yield(Detail{framework, form.SubexpNames()[i], value}) {
				return
			}
		}
	}
}

// Hash is FNV-1a. It is the same on every machine and in every release.
func Hash(s string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}
