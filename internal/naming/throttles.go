package naming

import "github.com/gpuspan/gpuspan/cupti/event"

// A ThrottleReason is a reason for which a GPU's clocks are held down.
type ThrottleReason struct {
	Bits event.Throttle
	Key  string // in metrics and JSON
	Text string // for a person
}

// Throttles lists the reasons. Of those that hold at one time, the first is the gravest.
var Throttles = [...]ThrottleReason{
	{event.ThrottleThermal | event.ThrottleHardwareThermal, "thermal", "heat"},
	{event.ThrottlePowerBrake, "power_brake", "its power supply"},
	{event.ThrottleHardware, "hardware", "a hardware slowdown"},
	{event.ThrottleSyncBoost, "sync_boost", "a slower GPU in its sync boost group"},
	{event.ThrottlePowerCap, "power_cap", "its power limit"},
	{event.ThrottleClockSetting, "clock_setting", "a setting of its clocks"},
}
