package session

import (
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// answers reports whether e is a process's answer to a flag, whether or not it could obey.
func answers(e event.Event, flag string) bool {
	notice, ok := e.(*event.Notice)
	return ok && strings.HasPrefix(notice.Text, flag)
}

const noTensors = "--tensors had no effect: no process that used CUDA had loaded a CUDA build of PyTorch"

const noOperators = "--operators had no effect: no process that used CUDA or NVTX had loaded PyTorch"
