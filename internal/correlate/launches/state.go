package launches

// A state says how much of a call's work has been reported. A call begins as expected or optional, and
// moves only along these arrows. The states on the right are settled: no more work is awaited.
//
//	expected ─┬─► partial ─► complete
//	          ├────────────► complete
//	          ├────────────► lost
//	          └────────────► excused
//	optional ──────────────► excused
//
// A call that fails or is aborted becomes excused, whatever its state.
type state uint8

const (
	expected state = iota // work is due, and none has been reported
	optional              // the call may rightly cause no work, as one that is captured into a graph does
	partial               // some work has been reported, with or without times, and more may follow
	complete              // all work has been reported
	lost                  // work was due, but none was ever reported
	excused               // no work is awaited, and none is missing
)

func (s state) settled() bool { return s >= complete }

// afterRecord returns the state after a record of the call's work, which may be known to be the last.
func (s state) afterRecord(last bool) state {
	switch {
	case s.settled():
		return s
	case s == optional && last:
		return excused
	case s == optional:
		return optional
	case last:
		return complete
	}
	return partial
}

// afterWaiting returns the state once no more records will come. If workDue is false, it is normal that
// none came: a copy of no bytes, or an empty graph, causes no work.
func (s state) afterWaiting(workDue bool) state {
	switch {
	case s.settled():
		return s
	case s == partial:
		return complete
	case s == expected && workDue:
		return lost
	}
	return excused
}
