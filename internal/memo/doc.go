// Package memo has the caches for values that can be computed again: [Table], which is bounded in
// bytes, and [Cache], which goes in front of a table or a map that is read for every event.
// Neither is safe for concurrent use.
package memo
