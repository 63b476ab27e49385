package text

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/stats"
)

// maxListed bounds the items of a list in a warning.
const maxListed = 8

// doubts says why the recordings may not be the ranks of one job, or not all of them.
func doubts(all []*stats.Run) []string {
	// A recording that is damaged at its start does not say what it is of.
	all = slices.DeleteFunc(slices.Clone(all), func(run *stats.Run) bool { return run.Command.Job.Seed == [2]uint64{} })
	why := whyNotOneJob(all)
	if why != "" {
		return []string{fmt.Sprintf("These %d recordings are added up as the ranks of one job, but %s. To compare two runs, use gpuspan diff", len(all), why)}
	}
	size, ranks := 0, map[int]bool{}
	for _, run := range all {
		size = max(size, run.Ranks.Size)
		maps.Copy(ranks, run.Ranks.Seen)
	}
	if len(ranks) >= size {
		return nil
	}
	n := uint64(len(ranks))
	return []string{fmt.Sprintf("Only %s of the job's %s ranks %s here (%s), so the totals and findings leave the others out",
		display.Count(n), display.Count(uint64(size)), display.Agreeing(n, "is", "are"), listed(stretchesOf(slices.Sorted(maps.Keys(ranks)))))}
}

func whyNotOneJob(all []*stats.Run) string {
	if len(all) < 2 {
		return ""
	}
	ids, programs, sizes, ranks := map[string]bool{}, map[string]bool{}, map[int]bool{}, map[int]bool{}
	repeated, unranked := -1, false
	for _, run := range all {
		command := run.Command
		ids[command.Job.ID(command.Place)], programs[command.Job.Program], sizes[run.Ranks.Size] = true, true, true
		unranked = unranked || run.Ranks.Seen == nil
		for rank := range run.Ranks.Seen {
			if ranks[rank] && (repeated < 0 || rank < repeated) {
				repeated = rank
			}
			ranks[rank] = true
		}
	}
	delete(sizes, 0)
	unnamed := ids[""]
	switch {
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

// stretchesOf turns 0, 1, 2, 7 into "0-2" and "7".
func stretchesOf(sorted []int) (texts []string) {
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
