package shape

// Members returns the nodes that a fold stands for.
func (n *Node) Members() []*Node { return n.members }
