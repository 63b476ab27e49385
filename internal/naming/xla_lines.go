package naming

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/lazy"
)

// XLA gives a module the frames that all its operations share, from the outermost. It gives each thunk a tree of
// the further frames, in which dashes show the depth. What follows a frame is the name of an operation:
//
//	- /app/train.py:12:21[train_step]
//	-- /app/train.py:9:51[loss] tanh
//	-- /app/train.py:10:60[loss] dot_general

var xlaFrame = lazy.Regexp(`^(?:(-+) )?(.+?):(\d+)(?::\d+)?\[([^\]]*)\](?: |$)`)

// XLA escapes the angle brackets in names such as <lambda>.
var xlaEscapes = strings.NewReplacer("&lt;", "<", "&gt;", ">")

// XLAStack returns the code of a compiled function or of one of its thunks, given the payloads of their ranges.
// thunk may be empty. A thunk that fuses several lines gets the frames which those share. The stack ends with the
// compiled function, because XLA knows only the caller that first had it compiled. It is nil if it would have no site.
func XLAStack(module, thunk string) *event.Stack {
	var fields struct {
		Name   string
		Common string `json:"Common source locations"`
		Tree   string `json:"Source locations"`
	}
	// A payload of another form leaves the fields empty.
	_ = json.Unmarshal([]byte(module), &fields)
	name := strings.TrimPrefix(fields.Name, "jit_")
	_ = json.Unmarshal([]byte(thunk), &fields)

	var common []event.Frame
	for line := range strings.Lines(fields.Common) {
		if frame, _, ok := parseXLAFrame(line); ok {
			common = append(common, frame)
		}
	}
	frames := append(common, sharedFrames(fields.Tree)...) //nolint:gocritic // only the length of common is used again
	first := slices.IndexFunc(frames, func(f event.Frame) bool { return isFunction(f.Function, name) })
	if first < 0 {
		first = len(common)
	}
	stack := &event.Stack{Frames: frames[first:]}
	slices.Reverse(stack.Frames)
	if stack.Site() == nil {
		return nil
	}
	return stack
}

// parseXLAFrame also returns the frame's depth, which is 0 outside a tree.
func parseXLAFrame(line string) (frame event.Frame, depth int, ok bool) {
	parts := xlaFrame().FindStringSubmatch(xlaEscapes.Replace(strings.TrimSuffix(line, "\n")))
	if parts == nil {
		return frame, 0, false
	}
	number, err := strconv.ParseUint(parts[3], 10, 32)
	return event.Frame{Function: parts[4], File: parts[2], Line: uint32(number), Own: IsOwnPython(parts[2])}, len(parts[1]), err == nil
}

// sharedFrames returns the frames that all branches of a tree have, from the outermost. Columns are ignored.
func sharedFrames(tree string) (shared []event.Frame) {
	forked := false
	for line := range strings.Lines(tree) {
		frame, depth, ok := parseXLAFrame(line)
		switch {
		case !ok || depth == 0:
		case depth <= len(shared) && shared[depth-1] != frame:
			shared, forked = shared[:depth-1], true
		case depth == len(shared)+1 && !forked:
			shared = append(shared, frame)
		}
	}
	return shared
}

// isFunction reports whether a module's name was made from a function's, as _lambda_ is from f.<locals>.<lambda>.
func isFunction(qualified, name string) bool {
	letters := func(s string) string {
		return strings.TrimFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	return letters(qualified[strings.LastIndexByte(qualified, '.')+1:]) == letters(name)
}
