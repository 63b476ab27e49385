package shape

import (
	"math"
	"time"
)

const (
	burstSeconds = 60 // of the rate, that may be spent at once
	period       = int64(4 * time.Second)

	ordinaryShare = 0.9  // of the rate, at most, for the traces that are sampled at random
	urgentShare   = 0.25 // of the rate, that urgent traces may take at the expense of the random ones
	overdraft     = 0.1  // the share of the burst that may be spent in advance
)

// A limiter keeps the number of spans to a rate.
//
// Once the burst is spent, it keeps the traces whose sample keys are below a threshold, which follows from
// the load alone, in coarse steps, and changes at fixed times of the calendar. So the agents of
// ranks that do the same work at the same time keep the same steps, without talking to each other.
type limiter struct {
	rate    float64 // negative for no limit
	now     int64
	balance float64 // spans that may be exported
	spare   float64 // how many of them may be urgent

	sampling  bool
	threshold float64 // a share of all sample keys
	since     int64   // the start of this period or, if not sampling, of this burst
	offered   float64 // spans since then

	// The first rank to finish a step decides for the other ranks under this agent.
	decisions []decision
}

type decision struct {
	key  uint64
	kept bool
}

func newLimiter(spansPerSecond int) limiter {
	return limiter{rate: float64(spansPerSecond), balance: float64(spansPerSecond) * burstSeconds}
}

func (l *limiter) burst() float64 { return l.rate * burstSeconds }

// offer notes a trace that ended at a time since 1970, whatever becomes of it.
func (l *limiter) offer(at int64, spans int) {
	if at < l.now-int64(time.Hour) { // the date has been set back
		l.now, l.since = at, at
	}
	earned := l.rate * time.Duration(max(at-l.now, 0)).Seconds()
	l.now = max(l.now, at)
	l.balance = min(l.balance+earned, l.burst())
	l.spare = min(l.spare+earned*urgentShare, l.burst()*overdraft)

	elapsed := l.now - l.since
	switch {
	case !l.sampling && l.balance == l.burst():
		l.since, l.offered = l.now, 0
	case !l.sampling && l.balance <= 0, l.sampling && l.now/period != l.since/period && elapsed >= period/4:
		l.adjust()
	}
	l.offered += float64(spans)
}

func (l *limiter) adjust() {
	load := l.offered / time.Duration(max(l.now-l.since, int64(time.Millisecond))).Seconds()
	l.sampling = load > l.rate || l.balance <= 0
	halvings := math.Ceil(2*math.Log2(max(load/(l.rate*ordinaryShare), 1))) / 2
	l.threshold, l.since, l.offered = math.Exp2(-halvings), l.now, 0
}

// admit decides about the trace that was offered last, and charges for it.
func (l *limiter) admit(spans int, key uint64, u urgency) bool {
	kept := !l.sampling || l.sampled(key)
	// Each degree of urgency may run into more debt, so that lesser ones cannot crowd it out.
	if !kept && u > ordinary && l.spare > -2*float64(u-unusual)*max(float64(spans), l.rate) {
		kept = true
		l.spare -= float64(spans)
	}
	if kept {
		l.balance -= float64(spans)
	}
	return kept
}

func (l *limiter) sampled(key uint64) bool {
	if l.decisions == nil {
		l.decisions = make([]decision, 1<<12)
	}
	d := &l.decisions[key>>32%uint64(len(l.decisions))]
	if d.key != key {
		// The high half has gone into the trace's id, for samplers that go by ratio.
		*d = decision{key, float64(uint32(key)) < l.threshold*(1<<32) && l.balance > -l.burst()*overdraft}
	}
	return d.kept && l.balance > -l.burst()
}

// charge is for spans that must be exported. They run up no debt that would outlast them for long.
func (l *limiter) charge(spans int) {
	l.balance = max(l.balance-float64(spans), min(l.balance, -2*l.burst()*overdraft))
}
