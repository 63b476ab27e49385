package doctor

/*
#cgo CFLAGS: -std=gnu11 -fvisibility=hidden
#cgo LDFLAGS: -ldl
#include "probe.h"
*/
import "C"

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/nvtx"
)

// ProbeCommand is the argument with which the doctor runs its own executable. The probe has a process of its
// own, so that the doctor can report a driver that crashes or hangs.
const ProbeCommand = "__probe"

const (
	probeName    = "gpuspan_doctor" // the name of the probe's range and of its kernel
	probeKernel  = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry " + probeName + "() { ret; }\n"
	probeTimeout = time.Minute
)

// A probe is the result of starting CUDA and running one kernel. probe.h describes the fields.
type probe struct {
	Version     int
	Models      []string
	Failed, Why string
	Result      int
}

// ServeProbe is the main function of the probe's process. It answers on descriptor 3, since libraries may print to stdout.
func ServeProbe() error {
	var raw C.struct_gs_probe
	nvtx.Push(probeName)
	C.gs_probe(&raw, C.CString(probeKernel)) //nolint:gocritic // of the code that cgo writes
	nvtx.Pop()
	nvtx.Flush()
	p := probe{Version: int(raw.version), Failed: C.GoString(raw.failed), Why: C.GoString(raw.why), Result: int(raw.result)}
	for i := range min(int(raw.devices), len(raw.models)) {
		p.Models = append(p.Models, C.GoString(&raw.models[i][0]))
	}
	return json.NewEncoder(os.NewFile(3, "answer")).Encode(p)
}

// runProbe runs the probe in a new process with that environment. It returns an error if the process gave no answer.
func runProbe(ctx context.Context, env []string) (p probe, err error) {
	answer, theirs, err := os.Pipe()
	if err != nil {
		return p, err
	}
	defer answer.Close()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe", ProbeCommand)
	cmd.Env, cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = env, &output, []*os.File{theirs}, time.Second
	err = cmd.Run()
	_ = theirs.Close()
	switch first, _, _ := strings.Cut(strings.TrimSpace(output.String()), "\n"); {
	case ctx.Err() != nil:
		return p, fmt.Errorf("did not end within %v", probeTimeout)
	case err != nil:
		return p, fmt.Errorf("crashed (%w) %.200s", err, first)
	}
	return p, json.NewDecoder(answer).Decode(&p)
}
