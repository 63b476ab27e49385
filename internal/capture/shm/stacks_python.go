package shm

import "github.com/gpuspan/gpuspan/cupti/event"

func (d *decoder) pythonStack([]byte) *event.Stack { return nil }
