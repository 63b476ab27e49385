package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

var growthAdvice = advice{
	native:  "Free in each step what that step allocates, or allocate once, before the loop.",
	python:  "Look for a list, a dictionary or a cache that keeps an array from each step. Keep a number or a copy on the host instead.",
	pytorch: "Look for a list or a running sum that keeps a tensor from each step. Keep tensor.item() or tensor.detach().cpu() instead: a tensor with a gradient keeps its whole graph alive.",
	jax:     "Look for a list that keeps an array from each step. Keep a number, or the result of jax.device_get, instead.",
}

const (
	mayBeACache = " A cache that is still filling looks the same."
	withTensors = " PyTorch's allocator hides which line made the tensors that stay alive: run again with --tensors to see it."
	behindPool  = " The library's allocator reuses memory, so the line that asked CUDA for more need not be the one that keeps it."
)

// findMemoryGrowth reports the account that will run out first, or else the one that grows fastest.
// Package correlate/memory decides whether an account grows.
func findMemoryGrowth(q *inquiry) {
	var worst *model.Account
	var of *watched
	for _, p := range q.parts {
		for _, a := range p.Accounts {
			if a.Growth != nil && !followsTensors(a) && (worst == nil || isMoreUrgent(a.Growth, worst.Growth)) {
				worst, of = a, p.watched
			}
		}
	}
	if worst == nil {
		return
	}
	g := worst.Growth
	f := describeGrowth(worst, growthAdvice[of.framework()])
	f.Of, f.Process, f.Rank, f.At = of.Process, of.String(), rankOf(of.Process), of.Date(g.At)-q.origin
	// The line that happens to grow a caching allocator's pool need not be the line that keeps the memory.
	switch mayBePooled := worst.Store == model.OnDevice && of.framework() != native && tensorsBeside(worst) == nil; {
	case !mayBePooled:
		f.accuseOfGrowth(g)
	case of.framework() == pytorch:
		f.Advice += withTensors
	default:
		f.Advice += behindPool
	}
	q.findings = append(q.findings, f)
}

const growthKind = "memory-growth"

// describeGrowth words the growth of an account. The advice speaks of steps.
func describeGrowth(a *model.Account, advice string) Finding {
	g := a.Growth
	rise := fmt.Sprintf("%s rose from %s to %s. %s", growing(a), display.Bytes(g.From), display.Bytes(g.To), outlook(g))
	if g.Serving {
		return Finding{
			Kind: growthKind, Title: "Memory grows: requests leave memory behind", BytesPerSecond: g.PerStep,
			Evidence: fmt.Sprintf("In %s of requests, %s", display.Duration(int64(g.LastStep-g.FirstStep)*g.StepTime), rise),
			Advice:   strings.NewReplacer("step", "request", "before the loop", "at the start").Replace(advice) + mayBeACache,
		}
	}
	f := Finding{
		Kind: growthKind, Title: "Memory grows: each step keeps more than the one before", BytesPerStep: g.PerStep, Step: &g.FirstStep,
		Evidence: fmt.Sprintf("From step %d to step %d, %s", g.FirstStep, g.LastStep, rise), Advice: advice,
	}
	if g.StepsLeft >= 0 {
		f.StepsLeft = &g.StepsLeft
	}
	return f
}

// promoteGrowth takes sorted findings. Growing memory has no time at stake, but it will end the job, so only a hang stays before it.
func promoteGrowth(findings []Finding) []Finding {
	i := slices.IndexFunc(findings, func(f Finding) bool { return f.Kind == growthKind })
	if i <= 0 {
		return findings
	}
	growth, first := findings[i], 0
	if findings[0].Kind == "hang" {
		first = 1
	}
	return slices.Insert(slices.Delete(findings, i, i+1), first, growth)
}

// tensorsBeside returns the account of the tensors on a's device, or nil.
func tensorsBeside(a *model.Account) *model.Account {
	i := slices.IndexFunc(a.Process.Accounts, func(other *model.Account) bool { return other.Store == model.InTensors && other.Device == a.Device })
	if i < 0 {
		return nil
	}
	return a.Process.Accounts[i]
}

// followsTensors reports whether a is a device's account whose growth its tensors explain better.
func followsTensors(a *model.Account) bool {
	tensors := tensorsBeside(a)
	return a.Store == model.OnDevice && tensors != nil && tensors.Growth != nil && 2*paceOf(tensors.Growth) >= paceOf(a.Growth)
}

// paceOf returns bytes in a nanosecond, which can be compared between loops and servers.
func paceOf(g *model.Growth) float64 { return float64(g.PerStep) / float64(max(g.StepTime, 1)) }

// timeLeft returns the nanoseconds until the GPU is full, which are infinite if that is unknown.
func timeLeft(g *model.Growth) float64 {
	if g.StepsLeft < 0 {
		return math.Inf(1)
	}
	return float64(g.StepsLeft) * float64(g.StepTime)
}

func isMoreUrgent(a, b *model.Growth) bool {
	if timeLeft(a) != timeLeft(b) {
		return timeLeft(a) < timeLeft(b)
	}
	return paceOf(a) > paceOf(b)
}

func growing(a *model.Account) string {
	if a.Store == model.OnDevice {
		return "the memory allocated on " + a.Name()
	}
	return "the " + a.Name()
}

func outlook(g *model.Growth) string {
	if g.StepsLeft < 0 {
		return "How much memory is left is not known."
	}
	const longest = 1000 * time.Hour
	left := "over " + display.Duration(int64(longest))
	if timeLeft(g) < float64(longest) {
		left = display.Duration(g.StepsLeft * g.StepTime)
	}
	if g.Serving {
		return "At that pace, filling the rest of the GPU takes " + left + "."
	}
	return fmt.Sprintf("At that pace the GPU is full about %s later, which takes %s.", display.Counted(uint64(g.StepsLeft), "step"), left)
}

func (f *Finding) accuseOfGrowth(g *model.Growth) {
	var known int64
	holders := slices.DeleteFunc(slices.Clone(g.Holders), func(h model.Holding) bool { return !model.SiteOf(h.Stack).Known() })
	for _, h := range holders {
		known += h.Bytes
	}
	if !reaches(known, minSampledShare, g.PerStep) {
		return
	}
	for i, h := range holders[:min(len(holders), 1+maxOthers)] {
		c := culpritAt(h.Stack)
		c.SiteBytes, c.AtLeast = min(h.Bytes, g.PerStep), !reaches(known, minKnownShare, g.PerStep)
		if g.Serving {
			c.SiteBytes, c.SiteBytesPerSecond = 0, c.SiteBytes
		}
		switch {
		case i == 0:
			f.Culprit = c
		case reaches(h.Bytes, minOtherShare, known):
			f.Others = append(f.Others, c)
		}
	}
}
