package page

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/gpuspan/gpuspan/internal/lazy"
	"github.com/gpuspan/gpuspan/internal/model"
)

const maxRows = 200 // of a track

// data is what model.js reads, besides the items. Its times count from the start of the earliest run.
type data struct {
	First     int64         `json:"first"`
	Last      int64         `json:"last"`
	Styles    []style       `json:"styles"`
	Notes     []string      `json:"notes"`
	Frames    []frame       `json:"frames"`
	Stacks    [][]int       `json:"stacks"`
	Processes []processData `json:"processes"`
	Tracks    []trackData   `json:"tracks"`
	Strips    []stripData   `json:"strips"`
	Charts    []chartData   `json:"charts"`
	Rows      []*rowSet     `json:"rows"`
	Endings   []endingData  `json:"endings"`
	Causes    []string      `json:"causes"`
	Flame     flame         `json:"flame"`
	Home      string        `json:"home"`     // the URL that the page opens on
	Outlined  [][2]int64    `json:"outlined"` // the times that lack detail
	BinStart  int64         `json:"binStart"` // of the tracks' outlines
	BinWidth  int64         `json:"binWidth"`
}

type processData struct {
	Name     string     `json:"name"`
	Untraced [][2]int64 `json:"untraced"`
	Working  [2]int64   `json:"working"` // from its first GPU work to its last
}

type trackData struct {
	Process int    `json:"process"`
	Label   string `json:"label"`
	Kind    string `json:"kind"`
	Rows    []int  `json:"rows"` // how many items each has
	Outline []byte `json:"outline,omitempty"`
}

type stripData struct {
	Title   string `json:"title"`
	Process int    `json:"process"`
	Bars    []int  `json:"bars"`    // items
	Counted []bool `json:"counted"` // whether each is steady
	Typical int    `json:"typical"` // an item, or -1
}

type endingData struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

// A keptItem is an item that the page has.
type keptItem struct {
	item
	id, step itemID
	steady   bool
	number   int // in the page, from 1; 0 if it did not fit its lane
}

// A packer turns the log into the page's data.
type packer struct {
	*guide
	data
	kept       []keptItem // in the order of their ids
	items      []byte
	styleIndex map[int32]int32 // in the page, of the styles that it uses
	noteIndex  map[string]int

	outlinedEvents, overlapping uint64
}

// keep reads the log, and takes the items that have detail, that a link leads to or that are bars of a strip.
func (p *packer) keep(cells *grid) *outline {
	wanted, lacking := map[itemID]bool{}, make([]bool, len(cells.kept))
	for _, l := range p.links {
		wanted[l.item] = true
	}
	for _, s := range p.series {
		for _, bar := range s.bars {
			wanted[bar.id] = true
		}
	}
	shape := newOutline(p.first, p.last, len(p.tracks))
	isWhole := int(cells.keptBefore[len(cells.kept)]) == len(cells.kept)
	p.log.each(func(id itemID, it *item) {
		k := p.tracks[it.track]
		kept := cells.keeps(it) || wanted[id]
		if !isWhole && (k.kind == streamTrack || k.kind == threadTrack && !kept) {
			shape.add(it)
		}
		if !kept {
			lacking[cells.cell(it.start)] = true
			if k.kind != stepTrack {
				p.outlinedEvents++
			}
			return
		}
		next, step := keptItem{item: *it, id: id}, k.process.stepOf(it)
		next.values, next.steady = slices.Clone(it.values), step.counts()
		if step != nil && step.id != id {
			next.step = step.id
		}
		if it.parent < 0 {
			next.parent = p.containerIDs[-it.parent-1]
		}
		p.kept = append(p.kept, next)
	})
	p.Outlined, p.BinStart, p.BinWidth = spansOf(cells.outlined(lacking), p.origin), shape.start-p.origin, shape.width
	return shape
}

// number returns an item's number in the page, from 1, or 0 if the page lacks it.
func (p *packer) number(id itemID) int {
	i := sort.Search(len(p.kept), func(i int) bool { return p.kept[i].id >= id })
	if i == len(p.kept) || p.kept[i].id != id {
		return 0
	}
	return p.kept[i].number
}

// layOut puts the items in rows, numbers them, and encodes them.
func (p *packer) layOut(shape *outline) {
	byTrack := make([][]*keptItem, len(p.tracks))
	for i := range p.kept {
		it := &p.kept[i]
		byTrack[it.track] = append(byTrack[it.track], it)
	}
	var all [][]*keptItem
	var latest *process
	count := 0
	for _, k := range p.sortedTracks() {
		if k.process != latest {
			latest, k.process.number = k.process, len(p.Processes)
			p.Processes = append(p.Processes, processData{shown(latest.String()), spansOf(latest.untraced, p.origin), [2]int64{latest.working.Start - p.origin, latest.working.End - p.origin}})
		}
		next := trackData{Process: latest.number, Label: shown(k.label()), Kind: trackKindNames[k.kind], Outline: shape.of(k.index)}
		rows := p.rowsOf(byTrack[k.index])
		if len(rows) == 0 && next.Outline != nil {
			rows = append(rows, nil)
		}
		for _, row := range rows {
			for _, it := range row {
				count++
				it.number = count
			}
			next.Rows, all = append(next.Rows, len(row)), append(all, row)
		}
		if len(rows) > 0 {
			p.Tracks = append(p.Tracks, next)
		}
	}
	for _, row := range all {
		p.encode(row)
	}
}

// firstRows keeps steps, gaps and lines in rows of their own.
var firstRows = map[string]int{"idle": 1, "line": 2, "sampled line": 2}

// rowsOf lays a track out so that nothing in a row overlaps, and what is inside a range is below it.
func (p *packer) rowsOf(items []*keptItem) (rows [][]*keptItem) {
	slices.SortFunc(items, func(a, b *keptItem) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(a.id, b.id))
	})
	for _, it := range items {
		row := firstRows[p.styles.list[it.style].Kind]
		for row < len(rows) && len(rows[row]) > 0 && rows[row][len(rows[row])-1].end > it.start {
			row++
		}
		if row >= maxRows {
			p.overlapping++
			continue
		}
		for row >= len(rows) {
			rows = append(rows, nil)
		}
		rows[row] = append(rows[row], it)
	}
	return slices.DeleteFunc(rows, func(row []*keptItem) bool { return row == nil })
}

// encode appends a row's items as signed varints. Each item has: the time since the previous one ended; its duration;
// how far its launch or its work reaches beyond it; its style; the numbers of its parent and of its step, each less
// the previous item's; its note's number; twice its count of values, plus 1 if it is in a steady step; and those values.
func (p *packer) encode(row []*keptItem) {
	end, parent, step := p.origin, 0, 0
	for _, it := range row {
		nextParent, nextStep, flags := p.number(it.parent), p.number(it.step), 2*len(it.values)
		if it.steady {
			flags++
		}
		head := [...]int64{
			it.start - end, it.end - it.start, it.to - it.end - (it.start - it.from), int64(p.useStyle(it.style)),
			int64(nextParent - parent), int64(nextStep - step), int64(p.useNote(it.note)), int64(flags),
		}
		for _, numbers := range [...][]int64{head[:], it.values} {
			for _, n := range numbers {
				p.items = binary.AppendVarint(p.items, n)
			}
		}
		end, parent, step = it.end, nextParent, nextStep
	}
}

func (p *packer) useStyle(index int32) int32 {
	number, known := p.styleIndex[index]
	if !known {
		number, p.Styles = int32(len(p.Styles)), append(p.Styles, p.styles.list[index].printable())
		lazy.Set(&p.styleIndex, index, number)
	}
	return number
}

// useNote returns a note's position in p.Notes, from 1, or 0 if it is empty.
func (p *packer) useNote(note string) int {
	if note != "" && p.noteIndex[note] == 0 {
		p.Notes = append(p.Notes, note)
		lazy.Set(&p.noteIndex, note, len(p.Notes))
	}
	return p.noteIndex[note]
}

// finish fills in all that refers to the items and styles by their numbers in the page.
func (p *packer) finish() {
	p.First, p.Last = p.first-p.origin, p.last-p.origin
	p.Charts = p.charts.pack(p.origin)
	for _, l := range p.links {
		l.resolve(p.number(l.item), p.origin)
	}
	for _, row := range p.rows {
		used := []int32{}
		for _, index := range row.Styles {
			number, known := p.styleIndex[index]
			if known {
				used = append(used, number)
			}
		}
		row.Styles, p.Rows = used, append(p.Rows, row)
	}
	for _, s := range p.series {
		strip := stripData{Title: s.title(), Process: s.process.number, Typical: -1}
		if s.typical != nil {
			strip.Typical = p.number(s.typical.id) - 1
		}
		for _, bar := range s.bars {
			number := p.number(bar.id)
			if number > 0 {
				strip.Bars, strip.Counted = append(strip.Bars, number-1), append(strip.Counted, bar.steady)
			}
		}
		if len(strip.Bars) > 0 {
			p.Strips = append(p.Strips, strip)
		}
	}
	for _, r := range p.runs {
		if r.ending() != "" && p.log.count > 0 {
			p.Endings, p.Last = append(p.Endings, endingData{r.end - p.origin, r.ending()}), max(p.Last, r.end-p.origin)
		}
	}
	for cause := range model.Causes {
		p.Causes = append(p.Causes, cause.String())
	}
	p.Frames, p.Stacks = p.styles.stacks.frames, p.styles.stacks.list
}
