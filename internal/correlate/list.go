package correlate

// A list holds open ranges, which carry their own links. Adding and removing one takes constant
// time and allocates nothing.
type list struct{ first, last *rangeNode }

// A role says which of a range's links a list uses.
type role uint8

const (
	onThread  role = iota // in thread.open, or in a suspension
	inProcess             // in openRanges.all
	inParent              // in its parent's openKids
	inDomain              // in a domainList
	roles
)

type link struct{ prev, next *rangeNode }

func (l *list) append(r *rangeNode, as role) { l.insertAfter(l.last, r, as) }

// insertAfter puts r after prev, or first if prev is nil.
func (l *list) insertAfter(prev, r *rangeNode, as role) {
	var next *rangeNode
	if prev == nil {
		next, l.first = l.first, r
	} else {
		next, prev.links[as].next = prev.links[as].next, r
	}
	if next == nil {
		l.last = r
	} else {
		next.links[as].prev = r
	}
	r.links[as] = link{prev, next}
}

func (l *list) remove(r *rangeNode, as role) {
	prev, next := r.links[as].prev, r.links[as].next
	if prev == nil {
		l.first = next
	} else {
		prev.links[as].next = next
	}
	if next == nil {
		l.last = prev
	} else {
		next.links[as].prev = prev
	}
	r.links[as] = link{}
}

// appendTo appends l's ranges to a slice.
func (l *list) appendTo(ranges []*rangeNode, as role) []*rangeNode {
	for r := l.first; r != nil; r = r.links[as].next {
		ranges = append(ranges, r)
	}
	return ranges
}

// A domainList holds one domain's pushed ranges of a thread, or its started ranges of a process.
type domainList struct {
	list
	domain string
}

// domainLists holds a list for each domain. An empty list is reused for another domain, so there are never
// more lists than there have been domains with ranges open at one time.
type domainLists []*domainList

// find returns a domain's list, or nil.
func (lists domainLists) find(domain string) *domainList {
	for _, l := range lists {
		if l.domain == domain {
			return l
		}
	}
	return nil
}

// of returns a domain's list, and makes it if need be.
func (lists *domainLists) of(domain string) *domainList {
	found := lists.find(domain)
	if found != nil {
		return found
	}
	for _, l := range *lists {
		if l.first == nil {
			l.domain = domain
			return l
		}
	}
	found = &domainList{domain: domain}
	*lists = append(*lists, found)
	return found
}

// appendTo appends one domain's ranges to a slice.
func (lists domainLists) appendTo(ranges []*rangeNode, domain string) []*rangeNode {
	l := lists.find(domain)
	if l == nil {
		return ranges
	}
	return l.appendTo(ranges, inDomain)
}

// ranges returns the ranges of all domains.
func (lists domainLists) ranges() (ranges []*rangeNode) {
	for _, l := range lists {
		ranges = l.appendTo(ranges, inDomain)
	}
	return ranges
}
