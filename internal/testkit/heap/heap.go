// Package heap measures Go's heap for tests. It is apart from testkit so that the packages which testkit imports can use it.
package heap

import "runtime"

// Live collects the garbage, and returns the bytes that remain in use.
func Live() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
