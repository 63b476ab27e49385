package supervise

/*
#cgo CFLAGS: -std=gnu11 -Wall -Wextra -Wno-unused-parameter
#include <stdlib.h>
#include "spawn.h"
*/
import "C"

import (
	"syscall"
	"unsafe"
)

// PipelineCommand is the argument with which the supervisor runs its own executable.
const PipelineCommand = C.GS_PIPELINE_COMMAND

// execCommand replaces this process with the command, and returns only if that fails. See gs_exec in spawn.h.
func execCommand(argv, env []string) error {
	return syscall.Errno(C.gs_exec(&cStrings(argv)[0], &cStrings(env)[0]))
}

// spawn starts the command as a child. The child is killed when the calling thread ends, so the caller must
// be locked to a thread that lives as long as the process. See gs_spawn in spawn.h.
func spawn(argv, env []string) (pid int, err error) {
	cArgv, cEnv := cStrings(argv), cStrings(env)
	pid = int(C.gs_spawn(&cArgv[0], &cEnv[0]))
	for _, s := range append(cArgv, cEnv...) {
		C.free(unsafe.Pointer(s))
	}
	if pid < 0 {
		return 0, syscall.Errno(-pid)
	}
	return pid, nil
}

func cStrings(list []string) []*C.char {
	c := make([]*C.char, len(list)+1)
	for i, s := range list {
		c[i] = C.CString(s)
	}
	return c
}

func spawnWitness(socket int) { C.gs_spawn_witness(C.int(socket)) }

func reportSignalsTo(fd int) { C.gs_catch_signals(C.int(fd)) }

func raiseDefault(s syscall.Signal) { C.gs_raise_default(C.int(s)) }
