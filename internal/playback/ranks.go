package playback

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// maxListed bounds the items of a list in a warning.
const maxListed = 8

// places holds the ranks of a recording's processes.
type places struct {
	latest *model.Process
	// Where one launcher runs inside another, the inner one's job is the larger, and only it counts.
	size  int
	ranks map[int]bool
}

func (p *places) add(process *model.Process) {
	if process == p.latest {
		return
	}
	p.latest = process
	place := &process.Place
	if !place.Ranked || place.Size < p.size {
		return
	}
	if p.ranks == nil || place.Size > p.size {
		p.size, p.ranks = place.Size, map[int]bool{}
	}
	p.ranks[place.Rank] = true
}

// doubts says why the recordings may not be the ranks of one job, or not all of them.
func (all sources) doubts() []string {
	// A recording that is damaged at its start does not say what it is of.
	all = slices.DeleteFunc(slices.Clone(all), func(s *source) bool { return s.correlator.Command().Job.Seed == [2]uint64{} })
	why := all.whyNotOneJob()
	if why != "" {
		return []string{fmt.Sprintf("These %d recordings are added up as the ranks of one job, but %s. To compare two runs, use gpuspan diff", len(all), why)}
	}
	size, ranks := 0, map[int]bool{}
	for _, s := range all {
		size = max(size, s.places.size)
		maps.Copy(ranks, s.places.ranks)
	}
	if len(ranks) >= size {
		return nil
	}
	n := uint64(len(ranks))
	return []string{fmt.Sprintf("Only %s of the job's %s ranks %s here (%s), so the totals and findings leave the others out",
		display.Count(n), display.Count(uint64(size)), display.Agreeing(n, "is", "are"), listed(runsOf(slices.Sorted(maps.Keys(ranks)))))}
}

func (all sources) whyNotOneJob() string {
	if len(all) < 2 {
		return ""
	}
	ids, programs, sizes, ranks := map[string]bool{}, map[string]bool{}, map[int]bool{}, map[int]bool{}
	repeated, unranked := -1, false
	for _, s := range all {
		command := s.correlator.Command()
		ids[command.Job.ID(command.Place)], programs[command.Job.Program], sizes[s.places.size] = true, true, true
		unranked = unranked || s.places.ranks == nil
		for rank := range s.places.ranks {
			if ranks[rank] && (repeated < 0 || rank < repeated) {
				repeated = rank
			}
			ranks[rank] = true
		}
	}
	delete(sizes, 0)
	switch unnamed := ids[""]; {
	case len(ids) > 1:
		return "they are of different jobs: " + listed(quoted(ids))
	case repeated >= 0:
		return fmt.Sprintf("they are of different runs: more than one has a rank %d", repeated)
	case len(sizes) > 1:
		return "they are of jobs of different sizes"
	case unnamed && len(programs) > 1:
		return "they are of different programs: " + listed(quoted(programs))
	case unnamed && unranked:
		return "no rank or job id shows that they are"
	}
	return ""
}

func quoted(set map[string]bool) (texts []string) {
	for _, text := range slices.Sorted(maps.Keys(set)) {
		if text == "" {
			texts = append(texts, "one without an id")
		} else {
			texts = append(texts, `"`+display.Label(text)+`"`)
		}
	}
	return texts
}

// runsOf turns 0, 1, 2, 7 into "0-2" and "7".
func runsOf(sorted []int) (texts []string) {
	for first := 0; first < len(sorted); {
		last := first
		for last+1 < len(sorted) && sorted[last+1] == sorted[last]+1 {
			last++
		}
		text := fmt.Sprint(sorted[first])
		if last > first {
			text += fmt.Sprint("-", sorted[last])
		}
		texts, first = append(texts, text), last+1
	}
	return texts
}

func listed(texts []string) string {
	if len(texts) > maxListed {
		texts = append(texts[:maxListed], "...")
	}
	return strings.Join(texts, ", ")
}
