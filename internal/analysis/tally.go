package analysis

type tally struct {
	count uint64
	time  int64
}

func (t *tally) add(other tally) { t.count, t.time = t.count+other.count, t.time+other.time }
