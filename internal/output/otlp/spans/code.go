package spans

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"unsafe"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/exporter"
	"github.com/gpuspan/gpuspan/internal/memo"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
)

// A stack's text is about ten times as long as the rest of a span. A span therefore gets that text only
// while the texts so far in its trace have fewer bytes than the allowance for the span's kind.
const (
	firstAllowance   = 256 << 10 // for the first span that has a stack
	stallAllowance   = 512 << 10
	failureAllowance = 768 << 10 // and for idle gaps
)

const (
	maxStackText   = 32 << 10
	maxCachedCodes = 16 << 20 // bytes
)

// A code holds the encoded attributes of one stack.
type code struct {
	site, text exporter.Attributes
	hash       uint64 // of text
}

// codes adds the attributes code.* to the spans of one trace at a time.
type codes struct {
	table  memo.Table[*event.Stack, *code]
	recent memo.Cache[*event.Stack, *code]

	// written holds the hashes of the texts in the current trace. Equal stacks need not have one address,
	// and a replay must give the same spans as the live run.
	written map[uint64]bool
	bytes   int
}

var textSeed = maphash.MakeSeed()

func (c *codes) beginTrace() {
	clear(c.written)
	c.bytes = 0
}

// addOf adds the code behind n or, if that is a fold, as much of it as all the members share.
func (c *codes) addOf(a exporter.Attributes, n *shape.Node) exporter.Attributes {
	stack := n.Stack()
	switch {
	case stack == nil || n.Fold.Sites:
		return a
	case n.Fold.Stacks:
		return append(a, c.of(stack).site...)
	case n.Kind == shape.Stall:
		return c.add(a, stack, stallAllowance)
	case n.Kind == shape.Idle, n.Kind == shape.Untimed, n.Kind == shape.Mark && n.Mark.Failure != nil:
		return c.add(a, stack, failureAllowance)
	}
	return c.add(a, stack, firstAllowance)
}

// add adds a stack's site, and its text if the allowance permits. The stack may be nil.
func (c *codes) add(a exporter.Attributes, stack *event.Stack, allowance int) exporter.Attributes {
	if stack == nil {
		return a
	}
	code := c.of(stack)
	a = append(a, code.site...)
	if c.bytes >= allowance || allowance == firstAllowance && c.written[code.hash] {
		return a
	}
	if c.written == nil {
		c.written = map[uint64]bool{}
	}
	c.written[code.hash], c.bytes = true, c.bytes+len(code.text)
	return append(a, code.text...)
}

func (c *codes) of(stack *event.Stack) *code {
	return c.recent.Get(memo.Address(stack), stack, func() *code {
		known, ok := c.table.Get(stack)
		if !ok {
			text := optional(nil, "code.stacktrace", stackText(stack))
			known = &code{site: site(nil, stack), text: text, hash: maphash.Bytes(textSeed, text)}
			c.table.Put(stack, known, len(known.site)+len(text)+len(stack.Frames)*int(unsafe.Sizeof(event.Frame{})), maxCachedCodes)
		}
		return known
	})
}

// site describes the site of a stack, which may be nil, by OpenTelemetry's conventions.
func site(a exporter.Attributes, stack *event.Stack) exporter.Attributes {
	f := model.SiteOf(stack)
	a = optional(optional(a, "code.function.name", f.Function), "code.file.path", f.File)
	if f.Line > 0 {
		a = a.Int("code.line.number", int64(f.Line))
	}
	return a
}

// stackText writes Python's frames as its tracebacks do, with the innermost last. It writes other frames
// as Go does, with the innermost first. If the text would be too long, it leaves out the outermost frames.
func stackText(stack *event.Stack) string {
	python := slices.ContainsFunc(stack.Frames, func(f event.Frame) bool {
		return strings.HasSuffix(f.File, ".py") || f.Function == "<module>"
	})
	var lines []string
	bytes := 0
	for _, f := range stack.Frames {
		var line string
		switch {
		case python:
			line = fmt.Sprintf("  File \"%s\", line %d, in %s\n", f.File, f.Line, f.Function)
		case f.Line > 0:
			line = fmt.Sprintf("%s\n\t%s:%d\n", f.Function, f.File, f.Line)
		default:
			line = fmt.Sprintf("%s\n\t%s\n", f.Function, f.File)
		}
		bytes += len(line)
		if bytes > maxStackText {
			break
		}
		lines = append(lines, line)
	}
	if stack.Truncated || len(lines) < len(stack.Frames) {
		lines = append(lines, "(some frames are left out)\n")
	}
	if python {
		slices.Reverse(lines)
	}
	return strings.TrimSuffix(strings.Join(lines, ""), "\n")
}
