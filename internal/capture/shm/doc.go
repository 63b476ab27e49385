// Package shm reads the shared memory that a traced process writes, and decodes its records into events.
//
// The C headers layout*.h in package core describe that memory, and layout.go is
// generated from them. The package needs no cgo.
package shm

//go:generate go run generate_layout.go
