package policy

// A cost is how much longer a program takes than it would untraced, in nanoseconds: with capture on, and with
// capture off but CUPTI attached.
type cost struct{ on, off float64 }

func (c cost) plus(other cost) cost      { return cost{c.on + other.on, c.off + other.off} }
func (c cost) times(factor float64) cost { return cost{c.on * factor, c.off * factor} }

// extra returns what turning capture off saves.
func (c cost) extra() float64 { return c.on - c.off }

// atMost scales c down, if its cost with capture on is above the limit.
func (c cost) atMost(limit float64) cost {
	if c.on <= limit {
		return c
	}
	return c.times(limit / c.on)
}

// What tracing costs the host differs twofold between machines, and so does the duration of a traced call.
// So these are shares of times that are measured in the run. prices_test.go compares them with measured slowdowns.
var (
	// CUPTI's part of a call that launches a kernel.
	launchShare = cost{on: 0.3, off: 0.21}
	// CUPTI's part of the time between two launches. A framework makes other CUDA calls then, which CUPTI
	// intercepts too, and it finds the processor's caches colder.
	betweenShare = cost{on: 0.12, off: 0.05}
	// CUPTI works through a graph's nodes in the call that launches it, and that is most of the call.
	wholeGraphShare = cost{on: 0.9, off: 0.62}
	byNodeShare     = cost{on: 0.95, off: 0.25}
)

// Time between launches beyond this many calls' durations is the program's own work.
const longestBetween = 3

// kernelOnGPU is the nanoseconds that capture adds to a kernel or a node on the GPU, whatever the host.
const kernelOnGPU = 700

// launchOnHost returns what a launch other than a graph's costs its thread. It takes the usual duration of
// a launch call, and the time since the thread's previous call.
func launchOnHost(call, between float64) cost {
	return launchShare.times(call).plus(betweenShare.times(min(between, longestBetween*call)))
}

// graphCost returns what a graph's replay costs the program. It takes the duration of the launch call,
// the time for which the GPU waited for that call, and how many nodes were timed.
func graphCost(call, waited float64, nodes uint32) cost {
	share := byNodeShare
	if nodes == 0 {
		share = wholeGraphShare
	}
	return share.times(call).atMost(waited).plus(cost{on: kernelOnGPU * float64(nodes)})
}
