// Package native lets tests and benchmarks call C, which their own files cannot.
package native

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
static int call(void *f, int argument) { return ((int (*)(int))f)(argument); }
static void nothing(void) {}
*/
import "C"

// Load returns a library's function of the type int(int). It panics if there is none.
func Load(library, function string) func(int) int {
	handle := C.dlopen(C.CString(library), C.RTLD_NOW)
	f := C.dlsym(handle, C.CString(function))
	if handle == nil || f == nil {
		panic(library + " has no " + function)
	}
	return func(argument int) int { return int(C.call(f, C.int(argument))) }
}

// Nothing is a bare cgo call.
func Nothing() { C.nothing() }
