package page

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// This file says what the page calls each thing in the model, and what its details say.

func siteSentence(site model.Site, after bool) string {
	text := "At " + shown(site.String())
	if after {
		text = "Somewhere after " + shown(site.String())
	}
	if site.Function != "" {
		text += ", in " + shown(site.Function)
	}
	return text + "."
}

func rangeStyle(p *model.Process, r *model.Range) styleKey {
	key := annotated(p, r.Name, &r.Annotation)
	switch {
	case r.Kind == model.LoneMark:
		key.Kind = "mark"
	case r.Proxy:
		key.Name, key.Kind = callerSpan, "request"
	case r.Source != naming.Compiler || naming.IsCompilation(r.Name):
		key.table = rangeTable
	}
	if r.Unfinished {
		key.Detail += " Its end was not seen."
	}
	if r.Incomplete {
		key.Detail += " Some of what happened in it is missing."
	}
	if r.Untraced {
		key.Detail += " GPU work was not captured for all of it, so its busy time is unknown."
	}
	return key
}

func markStyle(p *model.Process, m *model.Mark) styleKey {
	key := annotated(p, m.Name, &m.Annotation)
	key.Kind = "mark"
	if m.Failure != nil {
		key.Kind, key.Alarm, key.Detail, key.Row, key.table = "failure", true, m.Failure.Error, m.Failure.String(), failureTable
	}
	return key
}

func stallStyle(s *model.Stall) styleKey {
	key := styleKey{style: style{Name: s.Kind.String(), Kind: s.Kind.Group()}, table: stallTable}
	if s.Unfinished {
		key.Detail = "Its return was not seen."
	}
	return key
}

func untimedStyle(l *model.Launch) styleKey {
	s := style{Name: l.UntimedName(), Kind: "launch", Detail: "The time is that of the call. Its work on the GPU was never timed."}
	if l.Outcome == model.Suspect {
		s.Alarm, s.Detail = true, s.Detail+" It is the oldest on its stream that was not seen to finish."
	}
	return styleKey{style: s}
}

// plainWorkStyle has only what decides the work's row in a table.
func plainWorkStyle(w *model.Work) styleKey {
	key := styleKey{style: style{Name: w.Name(), Kind: "kernel"}, table: workTable}
	if w.Kernel != nil {
		key.Full = w.Kernel.Full
	}
	if w.Op == event.OpMemcpy || w.Op == event.OpMemset {
		key.Kind = "copy"
	}
	return key
}

func workStyle(w *model.Work) styleKey {
	key := plainWorkStyle(w)
	switch {
	case w.Kernel != nil:
		k := w.Kernel
		key.Detail = fmt.Sprintf("Grid %v, block %v, %s, %s of shared memory.", k.Grid, k.Block, display.Counted(uint64(k.Registers), "register"), display.Bytes(int64(k.SharedMemory)))
	case w.Migration != 0:
		key.Detail = "Managed memory. Cause: " + naming.MigrationCause(w.Migration) + "."
	case key.Kind == "copy" && w.HostMemory() != "":
		key.Detail = "Host memory: " + w.HostMemory() + "."
	}
	if w.IsCollective() {
		key.Kind = "collective"
	}
	if w.Node != nil && w.Node.Range != nil {
		key.Detail += " Captured in " + w.Node.Range.Name + "."
	}
	return key
}

func gapStyle(g *model.Gap) styleKey {
	s := style{Name: "idle: " + g.Cause.String(), Kind: "idle", Detail: stateSentence(g.State) + "The GPU's next work was " + g.Next + "."}
	return styleKey{style: s, after: g.Stale}
}

func spellStyle(spell *model.Spell) styleKey {
	site := model.SiteOf(spell.Stack)
	s := style{Name: path.Base(site.String()), Row: site.String(), Kind: "line", Detail: stateSentence(spell.State) + "It is behind idle time of the cause " + spell.Cause.String() + "."}
	if spell.Stale {
		s.Name, s.Row = "after "+s.Name, "after "+s.Row
	}
	if spell.Cause == model.IdleHost {
		s.Kind, s.Detail = "sampled line", s.Detail+" Its time is an estimate, from samples."
	}
	return styleKey{style: s, after: spell.Stale}
}

func stateSentence(state event.ThreadState) string {
	if state == 0 {
		return ""
	}
	return "The thread was " + state.String() + ". "
}

func annotated(p *model.Process, name string, a *event.Annotation) styleKey {
	s := style{Name: name, Kind: "range"}
	if a.HasColor {
		s.Color = fmt.Sprintf("#%06X", a.Color&0xFFFFFF)
	}
	if a.Domain != "" {
		s.Detail = "Domain " + a.Domain + "."
	}
	if a.Category != 0 {
		s.Detail += " Category " + cmp.Or(p.CategoryName(a), fmt.Sprint(a.Category)) + "."
	}
	return styleKey{style: s}
}

// noteOf words what a range or a mark carries besides its name.
func noteOf(name string, a *event.Annotation, endFields string) string {
	var parts []string
	switch a.Payload.Type {
	case event.PayloadUint:
		parts = append(parts, fmt.Sprint(a.Payload.Bits))
	case event.PayloadInt:
		parts = append(parts, fmt.Sprint(int64(a.Payload.Bits)))
	case event.PayloadFloat:
		parts = append(parts, fmt.Sprint(math.Float64frombits(a.Payload.Bits)))
	case event.PayloadNone:
	}
	for _, fields := range [...]string{a.Fields, endFields} {
		if fields != "" {
			parts = append(parts, fieldsAsText.Replace(strings.TrimSuffix(strings.TrimPrefix(fields, "{"), "}")))
		}
	}
	note := ""
	if len(parts) > 0 {
		note = "Payload: " + shown(strings.Join(parts, ", ")) + ". "
	}
	if a.Message != name && a.Message != "" {
		note += "Message: " + shown(a.Message)
	}
	return strings.TrimSpace(note)
}

// fieldsAsText spaces out a JSON object.
var fieldsAsText = strings.NewReplacer(`\"`, `\"`, `":`, `": `, `,"`, `, "`)
