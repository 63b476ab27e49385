package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/display"
)

// quiet is --quiet, which leaves only results, and what went wrong.
var quiet bool

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "gpuspan:", display.Printable(fmt.Sprintf(format, args...)))
}

// inform writes a message that --quiet leaves out.
func inform(format string, args ...any) {
	if !quiet {
		say(format, args...)
	}
}

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

func takesEscapes(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" }
func takesColour(f *os.File) bool  { return takesEscapes(f) && os.Getenv("NO_COLOR") == "" }
func showsProgress() bool          { return !quiet && takesEscapes(os.Stderr) }
