// Package correlate turns the event stream into traces: it finds each range's and each launch's
// parent, joins GPU work to its launch, and decides when a trace is finished.
//
// It is a pure function of the stream. It reads no clock, so a recording gives the same traces
// as the live run.
//
// Everything takes the same path, for each process on its own:
//
//  1. It is placed in a tree, under the range that its thread is in (ranges.go, calls.go and marks.go,
//     by the rules of parents.go). What has no range goes in a window (windows.go). So does what happens
//     directly in a container: a range that has been open for too long to be one trace (containers.go).
//  2. The tree is sealed when its root ends, and waits for its GPU work (release.go, work.go).
//  3. It is measured and turned into a [model.Trace] (publish.go), and its nodes are recycled (pool.go).
//
// attribution.go names the code behind what PyTorch's backward pass and JAX's compiled functions launch.
// links.go and batches.go, with package shares, give each request its share of its batches' GPU time.
// collectives.go, with the package of that name, ties NCCL's calls to their kernels.
//
// The nodes in tree.go are shared by all files. All other state belongs to a part: either a package, such
// as launches and graphs, or a type whose fields only its own file touches. A test enforces that.
package correlate
