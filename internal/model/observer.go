package model

// An Observer follows each process in the order of its events. Traces finish late and out of order,
// so whatever needs a GPU's timeline is an Observer. The arguments are valid only during the call,
// except for the Process, and their lists are not complete yet.
type Observer interface {
	// Ran is called for each piece of GPU work as it is reported.
	Ran(p *Process, l *Launch, w *Work)
	// Stalled is called when a call returns after it waited or loaded code. The call was made inside r,
	// unless that is nil. A compiler's own calls are left out.
	Stalled(p *Process, s *Stall, r *Range)
	// Reached says that all the work that started before gpu has been reported. The time is 0 until the
	// process uses CUDA, and math.MaxInt64 once it has ended.
	Reached(p *Process, gpu int64)
	// Switched says whether GPU work is captured from the given time on.
	Switched(p *Process, at int64, on bool)
}
