package session

import (
	"strings"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// concernsOperators reports whether e is a process's answer to --operators, whether or not it could obey.
func concernsOperators(e event.Event) bool {
	notice, ok := e.(*event.Notice)
	return ok && strings.HasPrefix(notice.Text, "--operators")
}

const noOperators = "--operators had no effect: no process that used CUDA or NVTX had loaded PyTorch"
