package launches

// An index finds calls by their correlation ids. Those rise in small steps, so a table that goes by their
// low bits seldom has two calls for one slot, and is read in order. The others go in a map.
type index struct {
	table    []*Call
	overflow map[uint64]*Call
}

const minIndex, maxIndex = 1 << 8, 1 << 19

func (x *index) slot(correlation uint64) **Call {
	if x.table == nil {
		x.table, x.overflow = make([]*Call, minIndex), map[uint64]*Call{}
	}
	return &x.table[correlation&uint64(len(x.table)-1)]
}

func (x *index) get(correlation uint64) *Call {
	c := *x.slot(correlation)
	if c != nil && c.correlation == correlation {
		return c
	}
	return x.overflow[correlation]
}

// put adds c, in place of any call with the same id.
func (x *index) put(c *Call) {
	slot := x.slot(c.correlation)
	if len(x.overflow) > 0 {
		delete(x.overflow, c.correlation)
	}
	old := *slot
	if old != nil && old.correlation != c.correlation {
		x.overflow[old.correlation] = old
	}
	*slot = c
	if len(x.overflow) > minIndex && len(x.table) < maxIndex {
		x.grow()
	}
}

func (x *index) grow() {
	old := *x
	x.table, x.overflow = make([]*Call, 2*len(old.table)), map[uint64]*Call{}
	for _, c := range old.table {
		if c != nil {
			*x.slot(c.correlation) = c
		}
	}
	for _, c := range old.overflow {
		slot := x.slot(c.correlation)
		if *slot == nil {
			*slot = c
		} else {
			x.overflow[c.correlation] = c
		}
	}
}

func (x *index) remove(c *Call) {
	slot := x.slot(c.correlation)
	if *slot == c {
		*slot = nil
	} else if x.overflow[c.correlation] == c {
		delete(x.overflow, c.correlation)
	}
}
