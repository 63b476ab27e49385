// Package model describes finished traces. Package correlate makes them, and every output reads them.
//
// A [Trace] is a tree of [Range] values. Each range holds the marks, stalls and launches that happened
// directly in it, and each [Launch] holds the GPU [Work] that it caused. [Trace.Walk] visits all of it in
// one fixed order. An [Observer] hears of GPU work earlier, in the order in which it is reported.
//
// Outputs only read these values. Times are nanoseconds on the agent's monotonic clock, which
// [Process.Date] turns into dates.
package model
