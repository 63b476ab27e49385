// Package steps finds a process's loops in its launches, and says where each step's time went.
//
// A [Tracker] works a little behind the stream, on launches whose work has been reported:
//
//  1. It keeps the launches as a sequence of symbols (history.go, symbols.go).
//  2. From time to time it searches that history for a loop (search.go). A symbol that comes at regular
//     distances is a candidate (candidates.go). Of loops within loops, one is the step (nesting.go).
//     The program's own ranges may say which (ranges.go, enclosures.go). The search also decides where in the cycle a
//     turn begins (beginning.go). Where threads feed the GPU side by side (rivals.go), a loop counts
//     only if all of them keep pace with it (lockstep.go).
//  3. It follows each loop that it has found by its landmarks: the symbols that come once in a turn
//     (landmarks.go, lead.go). That is cheap, and does not mind if the turns differ a little.
//  4. It divides the history into steps and the stretches between them (divide.go).
//  5. It goes through each stretch's GPU work in time order, and gives each gap a cause (timeline.go, causes.go).
//  6. It finds the code behind each gap (places.go, samples.go).
package steps
