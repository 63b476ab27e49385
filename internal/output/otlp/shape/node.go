package shape

import (
	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/naming"
)

// Kind says what a [Node] stands for, and so which of its pointers are set.
type Kind uint8

// The kinds of [Node].
const (
	Host     Kind = iota // Range, which may be any root
	Mark                 // Mark, which is not an event of its range's span
	Stall                // Stall
	Untimed              // Launch, which has an outcome in place of work
	Graph                // Launch, and Work, its first
	Replayed             // Captured, around some of a graph's nodes
	Work                 // Launch and Work
	Other                // what did not fit

	// These kinds stand for no events.
	Group      // some of a step's contents, an overview, or a row of one; Thread if they share one, and Work, its first, for a stream
	Idle       // Gap and Cause
	ShortGaps  // Cause, for those of its gaps that are no Idle; it lasts as long as they do together
	Collective // Launch and Work, which has a node of its own beside this one
	Rank       // the root of a rank's part of a job's step; its only child, if it has one, is the step
)

// A Node becomes one span. A folded node has the pointers of its first member.
type Node struct {
	Kind       Kind
	Cause      model.Cause
	ID         model.SpanID
	Name       string
	Start, End int64
	Children   []*Node

	Range    *model.Range
	Mark     *model.Mark
	Launch   *model.Launch
	Stall    *model.Stall
	Captured *model.CapturedRange
	Work     *model.Work
	Thread   *model.Thread
	Gap      *model.Gap
	Marks    []model.Mark // that are its span's events and links
	Turns    int          // of a group of repeated blocks
	Apart    bool         // of a Rank: its child goes in a trace of its own

	Events  uint64 // the ledger's events that it stands for, without its children's
	Omitted uint64 // events below it that were shed
	Ops     uint64 // the number of pieces of GPU work in its subtree
	Busy    int64  // the time that this work covers
	GPUTime int64  // the sum of this work's durations
	Fold    Fold

	members []*Node // of a fold, as they were
	spans   int     // in its subtree
	cost    int64   // the most time that it, or anything below it, accounts for
	pinned  bool    // it must keep its own span
	notable bool    // something in its subtree failed or did not end
	folds   bool    // there is a compiler's range in its subtree
}

// A Fold sums up the spans that one stands for. Count is 0 for a span that stands for itself.
type Fold struct {
	Count         uint64
	Sum, Min, Max int64 // of their durations; an Other has only a rough Sum
	Bytes         uint64
	Copies        uint64 // that its members stand for, which is more than Count if some are batches

	// Each of these is set if the members differ in that respect.
	Launches, Streams, Threads, Messages bool
	Annotations                          bool // besides their messages
	Sites, Stacks, Forwards              bool // a member that has none differs from one that has
	// Each of these is set if any member has that flag.
	Inferred, Incomplete, Untraced bool
}

// IsSpan is false for a root that only stands for a caller's span.
func (n *Node) IsSpan() bool { return n.Kind != Host || !n.Range.Proxy }

// Stack returns the code behind n, or behind its first member. It returns nil if that is unknown.
func (n *Node) Stack() *event.Stack {
	switch n.Kind {
	case Work, Collective:
		return n.Launch.StackOf(n.Work)
	case Untimed, Graph:
		return n.Launch.Stack
	case Host:
		return n.Range.Stack
	case Mark:
		return n.Mark.Stack
	case Stall:
		return n.Stall.Stack
	case Idle:
		return n.Gap.Stack
	}
	return nil
}

func (n *Node) isProgramRange() bool { return n.Kind == Host && n.Range.Source == naming.Program }

// Walk calls visit for n and everything below it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, child := range n.Children {
		child.Walk(visit)
	}
}

func (n *Node) adopt(child *Node) { n.Children = append(n.Children, child) }

// sumUp sets what follows from n's children, which have been summed up.
func (n *Node) sumUp() *Node {
	n.spans = 0
	if n.IsSpan() {
		n.spans = 1
	}
	n.cost = max(n.End-n.Start, n.GPUTime)
	if n.Fold.Count > 0 {
		n.cost = max(n.Fold.Sum, n.GPUTime)
	}
	for _, child := range n.Children {
		n.spans += child.spans
		n.cost = max(n.cost, child.cost)
		n.pinned, n.notable, n.folds = n.pinned || child.pinned, n.notable || child.notable, n.folds || child.folds
	}
	return n
}
