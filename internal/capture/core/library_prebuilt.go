//go:build prebuilt

package core

import "embed"

// The Makefile compiles the library first, so that the binary needs no compiler where it runs.
//
//go:embed libgpuspan.so
var libraryFiles embed.FS

func buildLibrary(string) error { return nil }
