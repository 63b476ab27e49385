package stats

// Totals adds up a run for its summary, whether or not its traces are delivered. It takes both
// finished traces and work as it is reported. The zero value is ready to use.
type Totals struct {
	Tables
	Devices
}
