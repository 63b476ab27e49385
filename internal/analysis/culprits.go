package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// A Culprit is a line of code that has a share of a finding's stake. The zero value is none.
type Culprit struct {
	Site     string `json:"site,omitempty"` // FILE:LINE of Stack's [model.SiteOf]
	Function string `json:"function,omitempty"`
	Library  bool   `json:"library,omitempty"`    // the code is not the user's own
	After    bool   `json:"after_site,omitempty"` // the thread was somewhere after the site; see [model.Place.Stale]
	State    string `json:"state,omitempty"`      // what the thread was mostly doing, if it was away from CUDA
	// SiteStake and SitePerStep are the site's parts of the finding's Stake and PerStep. They are 0 if that is unknown.
	SiteStake   int64 `json:"site_stake_ns,omitempty"`
	SitePerStep int64 `json:"site_per_step_ns,omitempty"`
	SiteBytes   int64 `json:"site_bytes_per_step,omitempty"` // likewise, of BytesPerStep
	Estimated   bool  `json:"site_estimated,omitempty"`      // those parts come from samples
	AtLeast     bool  `json:"site_at_least,omitempty"`       // much of the stake has no known site, so those parts may be larger

	SiteBytesPerSecond int64 `json:"site_bytes_per_second,omitempty"` // its part of the finding's BytesPerSecond

	Stack *event.Stack `json:"-"` // a costly stack with that site, or nil

	share float64 // of the stake
	state event.ThreadState
}

// Describe words c printably, as in "train.py:88, loss.item(), 5.30 ms a step". The source is the site's text,
// and may be empty.
func (c Culprit) Describe(paths *display.Paths, source string) string {
	site := model.SiteOf(c.Stack)
	parts := []string{DescribeSite(site, c.After, paths, source)}
	about := ""
	if c.AtLeast {
		about = "at least "
	} else if c.Estimated {
		about = "about "
	}
	switch {
	case c.SiteBytes > 0:
		parts = append(parts, about+display.Bytes(c.SiteBytes)+" a step")
	case c.SiteBytesPerSecond > 0:
		parts = append(parts, about+display.Bytes(c.SiteBytesPerSecond)+" a second")
	case c.SitePerStep > 0:
		parts = append(parts, about+display.Duration(c.SitePerStep)+" a step")
	case c.SiteStake > 0:
		parts = append(parts, about+display.Duration(c.SiteStake)+" in all")
	}
	if c.State != "" {
		parts = append(parts, c.State)
	}
	return strings.Join(parts, ", ")
}

// DescribeSite words a site printably, as in "train.py:88, loss.item()", or without its source "train.py:88 in train".
// If after is true, the thread was somewhere after the site.
func DescribeSite(site model.Site, after bool, paths *display.Paths, source string) string {
	text := paths.Place(site.Frame, after)
	if source != "" {
		return text + ", " + source
	}
	return text + display.InFunction(site.Frame)
}

const (
	// A finding names a site that has this share of its time, and up to maxOthers more that have the second share.
	minFirstShare, minOtherShare = 0.1, 0.15
	maxOthers                    = 2
	// If the sites of less than this share of the time are known, a site's part is a lower bound. The site is then
	// named only if it has most of what is known, and if that is at least the second share of all.
	minKnownShare, minSampledShare = 0.8, 0.03
)

// A suspect is the time of one site, whatever its cause and state.
type suspect struct {
	siteTime
	byState [event.CollectingGarbage + 1]int64
	sampled bool
}

// suspectsOf returns the sites of some times, from the costliest, and all those times together.
func suspectsOf(times []siteTime) (suspects []suspect, all suspect) {
	type key struct {
		site  model.Site
		stale bool
	}
	positions := map[key]int{}
	for _, t := range times {
		all.add(t)
		if !t.site.Known() {
			continue
		}
		i, known := positions[key{*t.site, t.stale}]
		if !known {
			i, positions[key{*t.site, t.stale}], suspects = len(suspects), len(suspects), append(suspects, suspect{siteTime: siteTime{siteKey: t.siteKey}})
		}
		suspects[i].add(t)
	}
	slices.SortStableFunc(suspects, func(a, b suspect) int { return cmp.Compare(b.time, a.time) })
	return suspects, all
}

func (s *suspect) add(t siteTime) {
	s.time, s.sampled = s.time+t.time, s.sampled || t.cause == model.IdleHost
	if int(t.state) < len(s.byState) {
		s.byState[t.state] += t.time
	}
	if t.longest > s.longest {
		s.stack, s.longest = t.stack, t.longest
	}
}

// mostly returns the state that has more than half of s's time, or 0.
func (s *suspect) mostly() event.ThreadState {
	return event.ThreadState(max(slices.IndexFunc(s.byState[:], func(ns int64) bool { return 2*ns > s.time }), 0))
}

func culpritAt(stack *event.Stack) Culprit {
	site := model.SiteOf(stack)
	if !site.Known() {
		return Culprit{}
	}
	return Culprit{Site: site.String(), Function: site.Function, Library: !site.Own, Stack: stack}
}

func (c *Culprit) setState(state event.ThreadState) {
	if state != 0 {
		c.state, c.State = state, state.String()
	}
}

// accuse names in f the sites that have much of some times. The total is what those times would add up to
// if every place were known. Without such a site, f still gets the state that the thread was mostly in.
func (f *Finding) accuse(times []siteTime, total int64) {
	suspects, all := suspectsOf(times)
	if !reaches(all.time, minSampledShare, total) {
		return
	}
	complete := reaches(all.time, minKnownShare, total)
	for i, s := range suspects[:min(len(suspects), 1+maxOthers)] {
		if i > 0 && !reaches(s.time, minOtherShare, all.time) || !reaches(s.time, minFirstShare, all.time) || !complete && 2*s.time <= all.time {
			break
		}
		c := culpritAt(s.stack)
		c.After = s.stale
		c.setState(s.mostly())
		c.share, c.Estimated, c.AtLeast = float64(s.time)/float64(max(all.time, total)), s.sampled, !complete
		if i == 0 {
			f.Culprit = c
		} else {
			f.Others = append(f.Others, c)
		}
	}
	if f.Stack == nil {
		f.setState(all.mostly())
	}
}

// divideStake gives f's culprits their parts of its stake.
func (f *Finding) divideStake() {
	divide := func(c *Culprit) {
		c.SiteStake, c.SitePerStep = int64(c.share*float64(f.Stake)), int64(c.share*float64(f.PerStep))
	}
	divide(&f.Culprit)
	for i := range f.Others {
		divide(&f.Others[i])
	}
}

// Culprits returns the lines that f names, from the costliest.
func (f Finding) Culprits() []Culprit {
	if f.Stack == nil {
		return nil
	}
	return append([]Culprit{f.Culprit}, f.Others...)
}

// accuseOfExcess is like accuse for the times that slow turns spent beyond the usual ones, which may be negative.
// Such differences are noisy, so it takes more for a site to be named.
func (f *Finding) accuseOfExcess(extra []siteTime, excess int64) {
	extra = slices.DeleteFunc(extra, func(t siteTime) bool { return t.time <= 0 || t.cause == copying })
	suspects, _ := suspectsOf(extra)
	if len(suspects) > 0 && reaches(suspects[0].time, 0.25, excess) {
		f.accuse(extra, excess)
	}
}
