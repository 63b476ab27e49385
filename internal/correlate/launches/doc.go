// Package launches follows one process's driver calls until their GPU work has been reported.
//
// CUPTI's records come late and in any order, and one call may cause none or many. A [Table] finds the
// [Call] for each record by its correlation id, knows when a call has all its work, counts the work that
// never came, and judges what became of it. It knows nothing of ranges: package correlate puts each Call in
// a tree, and lets go of it when that tree has been exported.
package launches
