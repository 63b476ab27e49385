package shm

import "github.com/gpuspan/gpuspan/cupti/event"

func (d *decoder) nativeStack(uint32, []byte) *event.Stack { return nil }
