package stats

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/ledger"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Run is what is known of one run as a whole, live or recorded.
type Run struct {
	Command    *model.Process
	Path       string // of its recording, if it was read from one
	Start, End int64  // since 1970
	Duration   int64  // of the command; 0 until that has ended
	Cut        bool   // the recording lacks its end, or a stretch before that
	Rotated    bool   // the oldest parts of the recording are gone
	Last       LastActivity
	Ranks      Ranks
	Damage     Damage
}

// Add takes each of the run's traces.
func (r *Run) Add(t *model.Trace) {
	if t.Root.Kind == model.ProcessSpan {
		r.Command, r.Duration = t.Process, t.Root.End-t.Root.Start // the command's own comes last
	}
	r.Last.Add(t)
	r.Ranks.add(t.Process)
}

// Ranks holds the ranks of a run's processes. Where one launcher runs inside another, the inner one's
// job is the larger, and only that job counts.
type Ranks struct {
	Size int          // of the job, or 0 if unknown
	Seen map[int]bool // nil if no process has a rank

	latest *model.Process
}

func (r *Ranks) add(p *model.Process) {
	if p == r.latest {
		return
	}
	r.latest = p
	if !p.Place.Ranked || p.Place.Size < r.Size {
		return
	}
	if r.Seen == nil || p.Place.Size > r.Size {
		r.Size, r.Seen = p.Place.Size, map[int]bool{}
	}
	r.Seen[p.Place.Rank] = true
}

// Damage counts losses by their reason. It shows those that the ledger has no place for, because they
// cost no whole event, or none that can be counted. The zero value is empty.
type Damage map[event.LossReason]uint64

// Add counts n more losses.
func (d *Damage) Add(reason event.LossReason, n uint64) {
	if *d == nil {
		*d = Damage{}
	}
	(*d)[reason] += n
}

// MaxLead is how far one recording may be read ahead of another.
const MaxLead = 50 * time.Millisecond

// Recordings is what is known of recordings that were read together, besides their traces.
type Recordings struct {
	Runs     []*Run
	Ledger   ledger.Ledger // up to the making of traces
	Damage   Damage
	Warnings Warnings // those that were given while reading
}

// Start returns when the earliest run began, since 1970.
func (r *Recordings) Start() (start int64) {
	for _, run := range r.Runs {
		if run.Start != 0 {
			start = min(cmp.Or(start, run.Start), run.Start)
		}
	}
	return start
}

// Warnings is a bounded list without repeats. The zero value is empty.
type Warnings []string

// Add appends text, or a note that the list is full, unless that is there already.
// It returns what it appended, if anything.
func (w *Warnings) Add(text string) (added string, ok bool) {
	const maxWarnings = 50
	if len(*w) >= maxWarnings && !slices.Contains(*w, text) {
		text = "further warnings are not shown"
	}
	if slices.Contains(*w, text) {
		return "", false
	}
	*w = append(*w, text)
	return text, true
}
