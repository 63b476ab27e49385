// Package symbols turns what a traced process says of its stacks into functions, files and lines.
//
// A native stack arrives as a copy of its bytes. These files unwind and name it, in this order:
//
//	unwind.go     walks the copy, from one return address to the next
//	places.go     finds out about each address once, without holding up the reader for long
//	files.go      opens the files that hold the code, and bounds the memory that they take
//	rules.go      reads how to find a function's caller, in .eh_frame
//	functions.go  reads the table of symbols
//	dwarf.go      reads lines and inlined calls
//	golang.go     does both of those for Go, from the runtime's own tables
//	own.go        says which code is the user's own
//	frames.go     makes the stack that events carry
//
// The files python*.go do the like for Python, whose frames the process reads itself.
//
// The package needs no cgo, and trusts neither the process nor its files.
package symbols
