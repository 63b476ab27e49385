package correlate

// An index finds launches by their correlation ids. Those rise in small steps, so a table that goes
// by their low bits seldom has two for one place, and is read in order.
type index struct {
	table    []*callNode
	overflow map[uint64]*callNode
}

const minIndex, maxIndex = 1 << 8, 1 << 19

func (x *index) place(correlation uint64) **callNode {
	if x.table == nil {
		x.table, x.overflow = make([]*callNode, minIndex), map[uint64]*callNode{}
	}
	return &x.table[correlation&uint64(len(x.table)-1)]
}

func (x *index) get(correlation uint64) *callNode {
	if l := *x.place(correlation); l != nil && l.correlation == correlation {
		return l
	}
	return x.overflow[correlation]
}

// put replaces any launch with the same id.
func (x *index) put(l *callNode) {
	place := x.place(l.correlation)
	if len(x.overflow) > 0 {
		delete(x.overflow, l.correlation)
	}
	if old := *place; old != nil && old.correlation != l.correlation {
		x.overflow[old.correlation] = old
	}
	if *place = l; len(x.overflow) > minIndex && len(x.table) < maxIndex {
		x.grow()
	}
}

func (x *index) grow() {
	old := *x
	x.table, x.overflow = make([]*callNode, 2*len(old.table)), map[uint64]*callNode{}
	for _, l := range old.table {
		if l != nil {
			*x.place(l.correlation) = l
		}
	}
	for _, l := range old.overflow {
		if place := x.place(l.correlation); *place == nil {
			*place = l
		} else {
			x.overflow[l.correlation] = l
		}
	}
}

func (x *index) remove(l *callNode) {
	if place := x.place(l.correlation); *place == l {
		*place = nil
	} else if x.overflow[l.correlation] == l {
		delete(x.overflow, l.correlation)
	}
}
