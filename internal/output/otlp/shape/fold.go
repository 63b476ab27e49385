package shape

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// A rule says how much to fold.
type rule struct {
	least    int // siblings are folded if at least this many are alike
	outliers int // each group keeps at most this many members unfolded
}

// rules are tried in turn until a trace fits, since each loses more of its order.
var rules = []rule{{32, 16}, {8, 3}, {2, 3}, {2, 1}}

const (
	outlierFactor = 3 // times the group's ninth decile
	outlierMargin = int64(10 * time.Microsecond)
)

// likeness is what siblings must share to be folded.
type likeness struct {
	kind         Kind
	name, domain string
	kernel       *model.KernelNames
	variant      uint64
}

func (s *Shaper) likeness(n *Node) likeness {
	l := likeness{kind: n.Kind, name: n.Name}
	switch n.Kind {
	case Host:
		l.name, l.domain = s.patterns.Of(n.Range.Label), n.Range.Domain
	case Replayed:
		l.name, l.domain = s.patterns.Of(naming.Label{Name: n.Name}), n.Captured.Domain
	case Mark:
		l.name, l.domain = s.patterns.Of(naming.Label{Name: n.Name}), n.Mark.Domain
	case Collective:
		l.variant = n.Launch.CollectiveOf(n.Work).Communicator.ID
	case Graph, Work:
		w := n.Work
		l.variant = uint64(w.Stream.Device)<<24 | uint64(w.Migration)<<16 | uint64(w.Copy.Source)<<8 | uint64(w.Copy.Destination)
		if n.Name == naming.GraphLaunch {
			l.variant = uint64(w.Graph)
		} else if w.Kernel != nil {
			l.kernel = w.Kernel.KernelNames
		}
	}
	return l
}

// fold returns a copy of n in which siblings are folded. It leaves n as it is.
// A rule whose least is 0 folds only what a compiler did.
func (s *Shaper) fold(n *Node, r rule) *Node {
	if len(n.Children) == 0 || r.least == 0 && !n.folds {
		return n
	}
	if n.compiles() {
		r = rule{least: 2}
	}
	folded := s.childless(n)
	s.foldInto(folded, n.Children, r)
	return folded.sumUp()
}

func (n *Node) compiles() bool { return n.Kind == Host && n.Range.Source == naming.Compiler }

func (s *Shaper) foldInto(parent *Node, siblings []*Node, r rule) {
	for _, group := range s.group(siblings) {
		r := r
		if group[0].compiles() {
			r = rule{least: 2}
		}
		whole, rest := group, []*Node(nil)
		if r.least > 0 && len(group) >= r.least {
			whole, rest = outliers(group, r.outliers)
		}
		for _, n := range whole {
			parent.adopt(s.fold(n, r))
		}
		switch {
		case len(rest) == 1:
			parent.adopt(s.fold(rest[0], r))
		case len(rest) > 1:
			parent.adopt(s.merge(rest, rule{2, min(r.outliers, 3)}))
		}
	}
}

// group returns nodes by likeness, in the order of their first appearance.
func (s *Shaper) group(nodes []*Node) (groups [][]*Node) {
	if len(nodes) == 1 {
		return [][]*Node{nodes}
	}
	index := map[likeness]int{}
	for _, n := range nodes {
		l := s.likeness(n)
		i, known := index[l]
		if !known || n.pinned {
			i, groups = len(groups), append(groups, nil)
		}
		if !known && !n.pinned {
			index[l] = i
		}
		groups[i] = append(groups[i], n)
	}
	return groups
}

// outliers picks the members that failed, and then those that took far longer than the others.
func outliers(group []*Node, most int) (whole, rest []*Node) {
	if most == 0 {
		return nil, group
	}
	costs := make([]int64, len(group))
	for i, n := range group {
		costs[i] = n.cost
	}
	slices.Sort(costs)
	usual := costs[(len(costs)-1)*9/10]
	for _, n := range group {
		if n.notable || n.cost > max(usual*outlierFactor, usual+outlierMargin) {
			whole = append(whole, n)
		}
	}
	if len(whole) == 0 {
		return nil, group
	}
	slices.SortStableFunc(whole, byImportance)
	whole = whole[:min(len(whole), most)]
	return whole, slices.DeleteFunc(slices.Clone(group), func(n *Node) bool { return slices.Contains(whole, n) })
}

func byImportance(a, b *Node) int {
	rank := func(n *Node) int {
		switch {
		case n.pinned:
			return 0
		case n.notable:
			return 1
		}
		return 2
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(b.cost, a.cost), cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID))
}
