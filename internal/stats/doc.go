// Package stats adds up a run: tables of durations, their percentiles, and how long each GPU was busy.
// The summary, the metrics, the report and the page all show the values that are computed here.
// Its memory does not grow with a run's length, and it holds no wording.
package stats
