package steps

import "maps"

// maxSamples bounds the turns from which landmarks are learnt.
const maxSamples = 16

// A pattern recognises the turns of a loop by its landmarks: the features that come once in nearly every
// turn, at about the same place.
type pattern struct {
	length    int // of a usual turn, in entries
	context   context
	landmarks map[uint64]int // each feature's position in the turn
	head      []uint32       // the families of a turn's first entries

	// Witnesses are the families that nearly every turn has. A forward pass alone may have most of the landmarks,
	// but it lacks many witnesses.
	witnesses map[uint32]*witness
	witnessed int // the sum of their counts
	checks    int
}

type witness struct {
	count int // in the usual turn
	check int // the number of the latest check that has met it
}

// learnLandmarks returns the landmarks of c, with their positions from c.usual.from.
func learnLandmarks(h *history, c *cycle, found context) (best map[uint64]int, with context) {
	contexts := []context{0, 1, 3, 7, 15}
	if found == anyGraph {
		contexts = []context{anyGraph}
	}
	enough := min(4, (c.length()+3)/4)
	for _, context := range contexts {
		landmarks := landmarksIn(h, c, context)
		if len(landmarks) > len(best) {
			best, with = landmarks, context
		}
		if len(best) >= enough {
			break
		}
	}
	// Turns may replay different graphs. In a short turn, the few other landmarks cannot show where the replay is.
	if with == 0 && c.isSimpleWithGraph(h) {
		landmarks := landmarksIn(h, c, anyGraph)
		if len(landmarks) > len(best) {
			return landmarks, anyGraph
		}
	}
	return best, with
}

// fewSamples returns about maxSamples of c's samples, spread over its time.
func (c *cycle) fewSamples() (few []span) {
	for n := len(c.samples) - 1; n >= 0; n -= 1 + len(c.samples)/maxSamples {
		few = append(few, c.samples[n])
	}
	return few
}

func (p *pattern) learnWitnesses(h *history, c *cycle) {
	p.witnesses = map[uint32]*witness{}
	for _, e := range h.slice(c.usual.from, c.usual.to) {
		if e.computes() && p.witnesses[e.family] == nil {
			p.witnesses[e.family] = new(witness)
		}
		if e.computes() {
			p.witnesses[e.family].count++
		}
	}
	samples, votes := c.fewSamples(), map[uint32]int{}
	for _, s := range samples {
		for family := range contentsOf(h, s).families {
			votes[family]++
		}
	}
	for family, w := range p.witnesses {
		if 8*votes[family] < 7*len(samples) {
			delete(p.witnesses, family)
		} else {
			p.witnessed += w.count
		}
	}
}

// hasWitnesses reports whether some entries have most of the witnesses, counted either way.
func (p *pattern) hasWitnesses(entries []entry) bool {
	p.checks++
	found, count := 0, 0
	for i := range entries {
		w := p.witnesses[entries[i].family]
		if w != nil && w.check != p.checks {
			w.check, found, count = p.checks, found+1, count+w.count
		}
	}
	return 5*found >= 4*len(p.witnesses) && 5*count >= 4*p.witnessed
}

func landmarksIn(h *history, c *cycle, context context) map[uint64]int {
	landmarks, votes := onlyOnce(h, c.usual, context), map[uint64]int{}
	samples := c.fewSamples()
	for _, s := range samples {
		for feature, position := range onlyOnce(h, s, context) {
			// A turn may be longer before the landmark, after it, or all through. Another thread's launch may be anywhere.
			usual, slack := landmarks[feature], 2+c.length()/10
			late := position - usual
			if late >= min(s.length()-c.length(), 0)-slack && late <= max(s.length()-c.length(), 0)+slack {
				votes[feature]++
			}
		}
	}
	for feature := range landmarks {
		if 4*votes[feature] < 3*len(samples) {
			delete(landmarks, feature)
		}
	}
	return landmarks
}

// onlyOnce returns the features that occur once in s, with their positions.
func onlyOnce(h *history, s span, c context) map[uint64]int {
	positions := map[uint64]int{}
	for i := s.from; i < s.to; i++ {
		feature := h.feature(i, c)
		if _, again := positions[feature]; again || feature == 0 {
			positions[feature] = -1
		} else {
			positions[feature] = i - s.from
		}
	}
	for feature, position := range positions {
		if position < 0 {
			delete(positions, feature)
		}
	}
	return positions
}

// newPattern returns the pattern of c's turns, or nil if they have no landmark.
func newPattern(h *history, c *cycle, found context) *pattern {
	landmarks, context := learnLandmarks(h, c, found)
	if len(landmarks) == 0 {
		return nil
	}
	lead := findLead(h, c, landmarks)
	maps.DeleteFunc(landmarks, func(_ uint64, position int) bool { return !lead.has(h.at(c.usual.from + position)) })
	p := &pattern{length: c.length(), context: context, landmarks: landmarks}
	p.learnWitnesses(h, c)
	beginning := findBeginning(h, c, lead)
	for feature, position := range landmarks {
		landmarks[feature] = (position - beginning + p.length) % p.length
	}
	for i := range min(p.length, 3) {
		p.head = append(p.head, h.at(c.usual.from+(beginning+i)%p.length).family)
	}
	return p
}

// A turn is the entries that a loop's turn is known to hold.
type turn struct {
	span
	opened      int64 // when the program's range for it began, if it has one
	clipped     bool  // it lacks its beginning
	ofOneThread bool  // it has a range, of a pattern that no other thread has had
}

// extentOf returns the entries from the first of some turns to the last.
func extentOf(turns []turn) span { return span{turns[0].from, turns[len(turns)-1].to} }

func entriesIn(turns []turn) (n int) {
	for _, t := range turns {
		n += t.length()
	}
	return n
}

// overlapping returns how many of some turns have their middle in one of the others.
func overlapping(turns, others []turn) (n int) {
	for _, t := range turns {
		middle := (t.from + t.to) / 2
		for len(others) > 0 && others[0].to <= middle {
			others = others[1:]
		}
		if len(others) > 0 && others[0].from <= middle {
			n++
		}
	}
	return n
}

// A follower goes through a history and recognises one pattern's turns.
type follower struct {
	*pattern
	next int // the index of the next entry to look at

	// These describe the turn that may be under way.
	hits          int
	first, latest hit
	seen          []uint32 // by position: the number of the attempt in which its landmark was last seen
	attempt       uint32

	floor       int    // no turn begins before this index
	previousEnd int    // of the latest turn
	run         int    // how many turns have come close after one another
	doubtful    []turn // those of them that are not believed yet
}

type hit struct{ index, position int }

func newFollower(p *pattern, from int) *follower {
	return &follower{pattern: p, next: from, floor: from, seen: make([]uint32, p.length), attempt: 1}
}

// turnsIn returns p's turns in some entries.
func (p *pattern) turnsIn(h *history, s span) []turn {
	f := newFollower(p, s.from)
	return f.finish(h, f.follow(h, s.to, nil))
}

// follow looks at the entries up to an index, and appends the turns that it recognises.
func (f *follower) follow(h *history, to int, turns []turn) []turn {
	for ; f.next < to; f.next++ {
		i := f.next
		position, isLandmark := f.landmarks[h.feature(i, f.context)]
		switch {
		case isLandmark:
			if f.startsAgain(position) {
				turns = f.finish(h, turns)
			}
			f.note(hit{i, position})
		case h.at(i).is(isHole):
			turns = f.finish(h, turns)
			f.floor, f.previousEnd = i+1, i+1
		case f.hits > 0 && i-f.latest.index > f.reach():
			turns = f.finish(h, turns)
		}
	}
	if f.hits == 0 && f.next-f.previousEnd > f.reach() {
		f.run, f.doubtful = 0, f.doubtful[:0]
	}
	return turns
}

// reach returns how far apart two landmarks of one turn may be.
func (p *pattern) reach() int { return 4*p.length + 16 }

// startsAgain reports whether a landmark belongs to another turn than those before it. One that is only
// a little out of order does not, since threads race.
func (f *follower) startsAgain(position int) bool {
	back := f.latest.position - position
	return f.hits > 0 && (f.seen[position] == f.attempt || back > 0 && (f.hits <= 2 || back > f.length/4))
}

func (f *follower) note(at hit) {
	if f.hits == 0 {
		f.first, f.latest = at, at
	}
	f.hits++
	f.seen[at.position] = f.attempt
	f.latest = hit{at.index, max(at.position, f.latest.position)}
}

// finish ends the turn that may be under way. It is one if it had most of the landmarks and of the
// witnesses. Simple turns are believed only if a few follow each other closely.
func (f *follower) finish(h *history, turns []turn) []turn {
	hits := f.hits
	f.hits, f.attempt = 0, f.attempt+1
	// A turn that the history has forgotten has long been in a stretch, since another loop has gone on meanwhile.
	if 2*hits <= len(f.landmarks) || f.first.index < h.first {
		return turns
	}
	t := f.place(h)
	asUsual := hits == len(f.landmarks) && f.latest.index-f.first.index == f.latest.position-f.first.position && 2*len(f.landmarks) > f.length
	if !asUsual && !f.hasWitnesses(h.slice(t.from, t.to)) {
		return turns
	}
	if t.from-f.previousEnd > max(f.length, 4) {
		f.run, f.doubtful = 0, f.doubtful[:0]
	}
	f.run, f.floor, f.previousEnd = f.run+1, f.latest.index+1, t.to
	if f.length < simpleTurn && f.run < minSimpleTurns/2 {
		f.doubtful = append(f.doubtful, t)
		return turns
	}
	turns, f.doubtful = append(turns, f.doubtful...), f.doubtful[:0]
	return append(turns, t)
}

// place returns the entries of the turn that has just ended. Its end may overlap the next turn.
func (f *follower) place(h *history) turn {
	t := turn{span: span{f.first.index - f.first.position, min(f.latest.index+f.length-f.latest.position, f.next)}}
	floor := max(f.floor, h.first)
	if f.first.position == 0 {
		return t
	}
	// The turn may have more or fewer entries before its first landmark than is usual.
	for distance := range min(f.first.position, 64) + 1 {
		for _, from := range [2]int{t.from - distance, t.from + distance} {
			if from >= floor && from < f.first.index && f.beginsAt(h, from) {
				t.from = from
				return t
			}
		}
	}
	if t.from < floor {
		t.from, t.clipped = floor, floor > h.first && h.at(floor-1).is(isHole)
	}
	return t
}

func (p *pattern) beginsAt(h *history, from int) bool {
	for i, family := range p.head {
		if from+i >= h.settled || h.at(from+i).family != family {
			return false
		}
	}
	return true
}

// undecided returns the least index at which a turn may begin that has not been passed on yet. Of the entries
// before the index recent, only a landmark counts as a possible beginning.
func (f *follower) undecided(recent int) int {
	switch {
	case len(f.doubtful) > 0:
		return f.doubtful[0].from
	case f.hits > 0:
		return max(f.first.index-2*f.first.position, f.floor, min(recent, f.first.index))
	}
	return max(f.next-f.length, f.floor, recent)
}
