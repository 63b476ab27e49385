//go:build !linux || !cgo

package nvtxclient

import "unsafe"

// No tool can attach here, so only CallDriver is ever called. See cgo.go.

const supported = false

func flush()                                          {}
func load(string) Tool                                { return None }
func attach(unsafe.Pointer) Tool                      { return None }
func Begin(Call, *Event, string, *IDs, string) uint64 { return 0 }
func End(uintptr, uint64)                             {}
func Pop(uintptr) bool                                { return false }
func Leave() int                                      { return 0 }
func Name(Subject, uintptr, uintptr, string) uintptr  { return 0 }
func CallDriver(string) int                           { return 0 }
