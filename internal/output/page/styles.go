package page

import (
	"fmt"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

const (
	maxStyles     = 100_000
	maxStyleBytes = 16 << 20 // of their text
	maxDetail     = 400      // characters
	suspectColor  = "#E5484D"
)

// A style is what like items share. Its text is printable.
type style struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Color  string `json:"color,omitempty"`
	Detail string `json:"detail,omitempty"`
	Site   string `json:"site,omitempty"` // a sentence that names the code
}

// A styleKey is what a style is made from. Its text is the program's.
type styleKey struct {
	style
	kernel event.Kernel // with its full name; zero for what is no kernel
	site   model.Site
	after  bool // the thread was somewhere after site
}

// styles numbers the styles of a timeline, in bounded memory.
type styles struct {
	list    []style
	numbers map[styleKey]int32
	bytes   int // of the text in list and in numbers
}

// of returns the index in list of the style for key.
func (all *styles) of(key styleKey) int32 {
	texts := [...]*string{&key.Name, &key.Detail, &key.kernel.Name, &key.site.File, &key.site.Function}
	for _, text := range texts {
		*text = display.Prefix(*text, 4*(maxDetail+1)) // which holds all that will be shown
	}
	index, known := all.numbers[key]
	if !known && (len(all.list) >= maxStyles/2 || all.bytes >= maxStyleBytes/2) { // names matter more than sites
		key.site, key.after = model.Site{}, false
		index, known = all.numbers[key]
	}
	if !known && (len(all.list) >= maxStyles || all.bytes >= maxStyleBytes) {
		key = styleKey{style: style{Name: "(too many names)", Kind: key.Kind}}
		index, known = all.numbers[key]
	}
	if known {
		return index
	}
	for _, text := range texts {
		*text = strings.Clone(*text)
		all.bytes += len(*text)
	}
	s, k := key.style, key.kernel
	if k.Name != "" {
		s.Detail += fmt.Sprintf(" Grid %v, block %v, %s. %s", k.Grid, k.Block, display.Counted(uint64(k.Registers), "register"), k.Name)
	}
	s.Name, s.Detail = display.Cut(display.Printable(s.Name), maxDetail), display.Cut(display.Printable(s.Detail), maxDetail)
	if key.site.Known() {
		s.Site = siteSentence(key.site, key.after)
	}
	if all.numbers == nil {
		all.numbers = map[styleKey]int32{}
	}
	index = int32(len(all.list))
	all.list, all.numbers[key], all.bytes = append(all.list, s), index, all.bytes+len(s.Name)+len(s.Detail)+len(s.Site)
	return index
}

func siteSentence(site model.Site, after bool) string {
	text := "At " + site.String()
	if after {
		text = "Somewhere after " + site.String()
	}
	if site.Function != "" {
		text += ", in " + display.Cut(site.Function, maxDetail)
	}
	return display.Printable(text) + "."
}

func rangeStyle(r *model.Range) style {
	s := annotated(r.Name, &r.Annotation)
	if r.Kind == model.LoneMark {
		s.Kind = "mark"
	}
	if r.Unfinished {
		s.Detail += " Its end was not seen."
	}
	if r.Incomplete {
		s.Detail += " Some of what happened in it is missing."
	}
	if r.Untraced {
		s.Detail += " GPU work was not captured for all of it, so its busy time is unknown."
	}
	return s
}

func markStyle(m *model.Mark) style {
	s := annotated(m.Name, &m.Annotation)
	s.Kind = "mark"
	if m.Failure != nil {
		s.Kind, s.Detail = "failure", m.Failure.Error
	}
	return s
}

func stallStyle(s *model.Stall) style {
	return style{Name: s.Kind.String(), Kind: s.Kind.Group()}
}

func untimedStyle(l *model.Launch) style {
	s := style{Name: l.UntimedName(), Kind: "launch", Detail: "The time is that of the call. Its work on the GPU was never timed."}
	if l.Outcome == model.Suspect {
		s.Color, s.Detail = suspectColor, s.Detail+" It is the oldest on its stream that was not seen to finish."
	}
	return s
}

func annotated(name string, a *event.Annotation) style {
	s := style{Name: name, Kind: "range"}
	if a.HasColor {
		s.Color = fmt.Sprintf("#%06X", a.Color&0xFFFFFF)
	}
	if a.Domain != "" {
		s.Detail = "Domain " + a.Domain + "."
	}
	return s
}
