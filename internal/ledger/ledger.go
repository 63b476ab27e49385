// Package ledger accounts for events: ranges, marks, GPU operations, and CUDA calls that waited,
// loaded code or failed. Each ends up exported, folded, filtered out, sampled out, spooled, or lost for one
// named reason.
package ledger

// Reason says why events were not exported.
type Reason int

// The reasons, in the order of the stages at which they arise.
const (
	BufferFull Reason = iota
	Unsupported
	CUPTIMemory
	DroppedByCUPTI
	NeverReported
	Untimed
	NotRecorded
	QueueFull
	Rejected
	Undelivered
	Reasons // how many there are
)

var reasons = [Reasons]struct{ key, explanation string }{
	BufferFull:     {"buffer_full", "did not fit the buffer: the program outran the agent; raise --buffer-mib, or use fewer ranges"},
	Unsupported:    {"unsupported", "of kinds that gpuspan cannot show, such as the samples of NVTX's counters, or with times from a clock that it cannot read"},
	CUPTIMemory:    {"cupti_memory", "not timed, to limit the memory that CUPTI keeps: an earlier kernel was still running, or CUPTI had begun to leak"},
	DroppedByCUPTI: {"dropped_by_cupti", "dropped by CUPTI, which was short of memory"},
	NeverReported:  {"never_reported", "launched but never reported: the process was killed, left without waiting for them or outlived the command, or another tool took CUPTI over"},
	Untimed:        {"untimed", "came without valid times: still running when tracing ended (synchronise first), or the GPU faulted or was out of memory"},
	NotRecorded:    {"not_recorded", "launched, but their work is in a part of the recording that is missing"},
	QueueFull:      {"queue_full", "dropped in whole traces, because the collector was too slow or down and no spool could keep up"},
	Rejected:       {"rejected", "rejected by the collector; see its log"},
	Undelivered:    {"undelivered", "neither delivered to the collector nor kept in a spool; check --endpoint and --protocol, or keep them with --output"},
}

// Key is r's name in attributes.
func (r Reason) Key() string { return reasons[r].key }

// Explanation completes a sentence that begins with a number of events.
func (r Reason) Explanation() string { return reasons[r].explanation }

// A Ledger holds the counts of a process or a run.
type Ledger struct {
	Ranges, Marks, Work, Calls uint64 // all that are known to have happened, lost or not

	Exported   uint64
	Folded     uint64 // exported as part of a sum
	Filtered   uint64 // by domain or name
	SampledOut uint64 // in traces that the caller or the sampler did not want
	OverRate   uint64 // sampled out to keep to the span rate
	Spooled    uint64 // waiting on disk for the collector
	Unsent     uint64 // made into spans, but there was no collector
	Lost       [Reasons]uint64
}

// Events returns the number of events that happened.
func (l *Ledger) Events() uint64 { return l.Ranges + l.Marks + l.Work + l.Calls }

// TotalLost returns the number of events lost for any reason.
func (l *Ledger) TotalLost() (n uint64) {
	for _, lost := range l.Lost {
		n += lost
	}
	return n
}

// Balanced reports whether every event is accounted for exactly once.
func (l *Ledger) Balanced() bool {
	return l.Events() == l.Exported+l.Folded+l.Filtered+l.SampledOut+l.OverRate+l.Spooled+l.Unsent+l.TotalLost()
}

// Add adds m's counts to l's.
func (l *Ledger) Add(m *Ledger) {
	l.Ranges += m.Ranges
	l.Marks += m.Marks
	l.Work += m.Work
	l.Calls += m.Calls
	l.Exported += m.Exported
	l.Folded += m.Folded
	l.Filtered += m.Filtered
	l.OverRate += m.OverRate
	l.SampledOut += m.SampledOut
	l.Spooled += m.Spooled
	l.Unsent += m.Unsent
	for r, n := range m.Lost {
		l.Lost[r] += n
	}
}
