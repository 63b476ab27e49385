package shape

import (
	"cmp"
	"slices"

	"github.com/gpuspan/gpuspan/internal/model"
)

// fewSpans is how many spans can be taken in at a glance, without groups or an overview.
const fewSpans = 20

// arrangeStep takes the tree of a step, and returns the tree to fit to the limit. It also returns the
// spans that sum the step up, which take at most half of the limit and must go under the root afterwards.
func (s *Shaper) arrangeStep(t *model.Trace, step *Node, limit int) (root *Node, summary []*Node) {
	inLaunchOrder(step.Children)
	root, loose := step, step
	if t.StepRange != nil {
		i := stepRangeIn(t, step)
		root = step.Children[i]
		loose = s.groupOf(step.ID.Derive(groupSalt), "outside the range", slices.Delete(step.Children, i, i+1))
	}

	crowded := step.spans > fewSpans
	var looseParts, rows []*Node
	if crowded {
		looseParts = s.split(loose.Children)
		rows = looseParts
		if root != loose {
			rows = append(s.split(s.contents(root)), looseParts...)
		}
	}
	if root != loose && len(loose.Children) > 0 {
		root.adopt(loose)
		root.GPUTime += loose.GPUTime
		root.sumUp()
	}
	summary = s.summarize(t.Step, root, rows, (limit-2)/2)
	if crowded {
		s.room = limit - spansIn(summary) - root.spans
		s.regroup(loose, looseParts)
		root.sumUp()
	}
	return root, summary
}

// stepRangeIn returns the index of t.StepRange among the children of step, which has not been arranged.
func stepRangeIn(t *model.Trace, step *Node) int {
	return slices.IndexFunc(step.Children, func(n *Node) bool { return n.Range == t.StepRange })
}

// contents returns n's children in the order of their launches. It looks through ranges that only wrap another.
func (s *Shaper) contents(n *Node) []*Node {
	for {
		i := slices.IndexFunc(n.Children, func(child *Node) bool { return child.Kind == Host && child.Ops == n.Ops })
		if i < 0 || n.Ops == 0 {
			break
		}
		n = n.Children[i]
	}
	children := append(s.list(len(n.Children)), n.Children...)
	inLaunchOrder(children)
	return children
}

// inLaunchOrder sorts siblings by their times on the host.
func inLaunchOrder(nodes []*Node) {
	began := func(n *Node) int64 {
		if n.Launch != nil {
			return n.Launch.Time
		}
		return n.Start
	}
	order := func(a, b *Node) int { return cmp.Compare(began(a), began(b)) }
	if !slices.IsSortedFunc(nodes, order) {
		slices.SortStableFunc(nodes, order)
	}
}

func spansIn(nodes []*Node) (spans int) {
	for _, n := range nodes {
		spans += n.spans
	}
	return spans
}
