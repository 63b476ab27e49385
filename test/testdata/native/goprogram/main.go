// Command goprogram makes marks and ranges whose messages say what their sites should be.
// Then it calls the library that its argument names, through cgo.
package main

/*
#include <dlfcn.h>
#include <stdlib.h>

// Calls a library's function, as a binding of CUDA would.
static void call_library(const char *path) { ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "run"))(); }
*/
import "C"

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/gpuspan/gpuspan/nvtx"
)

func here() string {
	var pcs [1]uintptr
	runtime.Callers(2, pcs[:])
	f, _ := runtime.CallersFrames(pcs[:]).Next()
	return fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)
}

type server struct{}

func (*server) handle(ctx context.Context) {
	nvtx.Do(ctx, here(), func(ctx context.Context) {
		_, r := nvtx.Start(ctx, here())
		r.End()
	})
}

func generic[T any](T) { nvtx.RangeEnd(nvtx.RangeStart(here())) }

func main() {
	nvtx.Mark(here())
	nvtx.Push(here())
	nvtx.Pop()
	generic(1)
	done := make(chan bool)
	go func() {
		new(server).handle(context.Background())
		done <- true
	}()
	<-done
	slices.IndexFunc([]int{1}, func(int) bool { nvtx.Mark(here()); return true })
	C.call_library(C.CString(os.Args[1]))
}
