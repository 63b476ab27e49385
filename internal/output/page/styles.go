package page

import (
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

const (
	maxStyles     = 100_000
	maxStyleBytes = 16 << 20 // of their text, and as much again for stacks
	maxText       = 400      // characters of a name or a sentence
	maxFullName   = 4000     // characters of a kernel's full name
	maxCached     = 1 << 16  // entries of a cache that goes by pointers
)

// A style is what like items share. In the page, its text is printable.
type style struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Color   string `json:"color,omitempty"`
	Alarm   bool   `json:"alarm,omitempty"` // it is a failure or a suspect, which must show at any zoom
	Detail  string `json:"detail,omitempty"`
	Full    string `json:"full,omitempty"`    // a kernel's full name
	Pattern string `json:"pattern,omitempty"` // of a range's name
	Row     string `json:"row,omitempty"`     // its name in the report's tables; empty if they do not count it
	Site    string `json:"site,omitempty"`    // a sentence that names the code
	Stack   int32  `json:"stack,omitempty"`   // a position in [stacks.list], from 1
}

// A styleKey is what a style is made from. Its text is the program's.
type styleKey struct {
	style
	table table // of the report, which counts such items
	site  model.Site
	after bool // the thread was somewhere after site

	collective collectiveRow // set if the items carry out collectives
}

// styles numbers the styles of a timeline, in bounded memory.
type styles struct {
	list     []styleKey
	numbers  map[styleKey]int32
	bytes    int // of the text in list
	stacks   stacks
	patterns naming.Patterns
	kernels  map[launchedKernel]int32
}

type launchedKernel struct {
	kernel *model.Kernel
	node   *model.Node
	stack  *event.Stack

	collective collectiveRow
}

func (all *styles) halfFull() bool {
	return len(all.list) >= maxStyles/2 || all.bytes >= maxStyleBytes/2
}

// of returns the index in list of the style for key and stack.
func (all *styles) of(key styleKey, stack *event.Stack) int32 {
	key.site, key.Stack = model.SiteOf(stack), all.stacks.of(stack)
	texts := [...]*string{&key.Name, &key.Detail, &key.Full, &key.Pattern, &key.Row, &key.site.File, &key.site.Function}
	for _, text := range texts {
		*text = display.Prefix(*text, 4*(maxFullName+1)) // which holds all that will be shown
	}
	index, known := all.numbers[key]
	if !known && all.halfFull() { // names matter more than code
		key.site, key.after, key.Stack, key.collective = model.Site{}, false, 0, collectiveRow{}
		index, known = all.numbers[key]
	}
	if !known && (len(all.list) >= maxStyles || all.bytes >= maxStyleBytes) {
		key = styleKey{style: style{Name: "(too many names)", Kind: key.Kind}, table: key.table}
		index, known = all.numbers[key]
	}
	if known {
		return index
	}
	for _, text := range texts {
		*text = strings.Clone(*text)
		all.bytes += len(*text)
	}
	lazy.Set(&all.numbers, key, int32(len(all.list)))
	all.list = append(all.list, key)
	return int32(len(all.list) - 1)
}

func (all *styles) ofWork(l *model.Launch, w *model.Work) int32 {
	key := launchedKernel{w.Kernel, w.Node, l.StackOf(w), collectiveRowOf(l, w)}
	index, known := all.kernels[key]
	if !known {
		style := workStyle(w)
		style.collective = key.collective
		index = all.of(style, key.stack)
	}
	if !known && w.Kernel != nil {
		if len(all.kernels) >= maxCached {
			clear(all.kernels)
		}
		lazy.Set(&all.kernels, key, index)
	}
	return index
}

// ofRange returns a range's key and note. Once there are many styles, numbered names share that of their pattern.
func (all *styles) ofRange(p *model.Process, r *model.Range) (key styleKey, note string) {
	key, note = rangeStyle(p, r), noteOf(r.Name, &r.Annotation, r.EndFields)
	if r.IsRange() {
		key.Pattern = all.patterns.Of(r.Label)
	}
	if all.halfFull() && key.Pattern != "" && key.Pattern != key.Name {
		key.Name, note = key.Pattern, "Name: "+shown(r.Name)+". "+note
	}
	return key, note
}

// printable returns the style as the page has it.
func (key *styleKey) printable() style {
	s := key.style
	s.Name, s.Detail, s.Pattern, s.Row = shown(s.Name), shown(strings.TrimSpace(s.Detail)), shown(s.Pattern), shown(s.Row)
	s.Full = display.Cut(display.Printable(s.Full), maxFullName)
	if key.site.Known() {
		s.Site = siteSentence(key.site, key.after)
	}
	return s
}

func shown(text string) string {
	return display.Cut(display.Printable(display.Prefix(text, 4*(maxText+1))), maxText)
}
