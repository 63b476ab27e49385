package cupti

/*
#cgo CFLAGS: -std=gnu11 -Wall -Wextra -Wno-unused-parameter -fvisibility=hidden
#cgo LDFLAGS: -ldl -pthread -Wl,-E
#include "clock.h"
#include "layout.h"
#include "self.h"
#include <stdlib.h>
*/
import "C"

import "unsafe"

// The C core's declarations under Go names. See layout.h.

type (
	helloMessage     = C.struct_gs_hello
	segmentHeader    = C.struct_gs_header
	chunkHeader      = C.struct_gs_chunk
	recordHead       = C.struct_gs_head
	briefRecord      = C.struct_gs_brief
	annotationRecord = C.struct_gs_annotation
	contextRecord    = C.struct_gs_context
	payloadRecord    = C.struct_gs_payload
	timeMapRecord    = C.struct_gs_time_map
	schemaRecord     = C.struct_gs_schema
	entryRecord      = C.struct_gs_schema_entry
)

const (
	magic         = C.GS_MAGIC
	headerSize    = C.GS_HEADER_SIZE
	chunksOffset  = C.GS_CHUNKS_OFFSET
	chunkSize     = C.GS_CHUNK_SIZE
	maxChunks     = C.GS_MAX_CHUNKS
	maxKernelName = C.GS_MAX_KERNEL_NAME
	chunkSealed   = C.GS_CHUNK_SEALED
	stringCut     = C.GS_STRING_CUT
	yes           = C.GS_YES
	pausedSuffix  = C.GS_PAUSED_SUFFIX

	envSocket  = C.GS_ENV_SOCKET
	envChunks  = C.GS_ENV_CHUNKS
	envStderr  = C.GS_ENV_STDERR
	envCUPTI   = C.GS_ENV_CUPTI
	envSearch  = C.GS_ENV_SEARCH
	envOptions = C.GS_ENV_OPTIONS

	optionWholeGraphs  = C.GS_WHOLE_GRAPHS
	optionKernelParams = C.GS_KERNEL_PARAMS
	optionProfilerAPI  = C.GS_PROFILER_API
	optionNoXLARanges  = C.GS_NO_XLA_RANGES

	payloadCut      = C.GS_PAYLOAD_CUT
	payloadFollowed = C.GS_PAYLOAD_FOLLOWED
	schemaEnum      = C.GS_SCHEMA_ENUM
	typeSchema      = C.GS_TYPE_SCHEMA

	kindPush            = C.GS_PUSH
	kindStart           = C.GS_START
	kindMark            = C.GS_MARK
	kindThreadStart     = C.GS_THREAD_START
	kindNameThread      = C.GS_NAME_THREAD
	kindNameDevice      = C.GS_NAME_DEVICE
	kindNameStream      = C.GS_NAME_STREAM
	kindDevice          = C.GS_DEVICE
	kindNotice          = C.GS_NOTICE
	kindFailure         = C.GS_FAILURE
	kindDeferred        = C.GS_DEFERRED
	kindPopPayloads     = C.GS_POP_PAYLOADS
	kindEndPayloads     = C.GS_END_PAYLOADS
	kindPop             = C.GS_POP
	kindEnd             = C.GS_END
	kindEndDomain       = C.GS_END_DOMAIN
	kindThreadEnd       = C.GS_THREAD_END
	kindGap             = C.GS_GAP
	kindCall            = C.GS_CALL
	kindPause           = C.GS_PAUSE
	kindGPUSwitched     = C.GS_GPU_SWITCHED
	kindReturn          = C.GS_RETURN
	kindGPUWatermark    = C.GS_GPU_WATERMARK
	kindStreamCreated   = C.GS_STREAM_CREATED
	kindStreamDestroyed = C.GS_STREAM_DESTROYED
	kindGraphCreated    = C.GS_GRAPH_CREATED
	kindGraphDestroyed  = C.GS_GRAPH_DESTROYED
	kindKernel          = C.GS_KERNEL
	kindMemcpy          = C.GS_MEMCPY
	kindMemset          = C.GS_MEMSET
	kindGraph           = C.GS_GRAPH
	kindJIT             = C.GS_JIT

	flagHasColor    = C.GS_HAS_COLOR
	flagCut         = C.GS_CUT
	flagResolved    = C.GS_RESOLVED
	flagLostEnd     = C.GS_LOST_END
	flagCapturing   = C.GS_CAPTURING
	flagRoams       = C.GS_ROAMS
	flagHasContext  = C.GS_HAS_CONTEXT
	flagHasPayloads = C.GS_HAS_PAYLOADS
	flagLoaded      = C.GS_LOADED
	flagSynchronous = C.GS_SYNCHRONOUS
)

var lossReasons = [C.GS_LOSS_KINDS]LossReason{
	C.GS_LOST_RANGES:        LostRanges,
	C.GS_LOST_MARKS:         LostMarks,
	C.GS_LOST_WORK:          LostWork,
	C.GS_LOST_DETAIL:        LostDetail,
	C.GS_LOST_STRINGS:       LostStrings,
	C.GS_LOST_IN_CUPTI:      LostInCUPTI,
	C.GS_LOST_UNSUPPORTED:   LostUnsupported,
	C.GS_LOST_BEHIND_KERNEL: LostBehindKernel,
}

// readClocks returns one instant as a stamp of either kind and as CLOCK_MONOTONIC.
func readClocks(tsc bool) clockPair {
	now := C.gs_read_clocks()
	if tsc {
		return clockPair{uint64(now.tsc), int64(now.monotonic)}
	}
	return clockPair{uint64(now.monotonic), int64(now.monotonic)}
}

// The functions below are those of self.h.

func createOwnSegment(chunks int) (*segment, error) {
	header, err := C.gs_self_create(C.uint32_t(chunks))
	if header == nil {
		return nil, err
	}
	return newSegment(unsafe.Slice((*byte)(unsafe.Pointer(header)), chunksOffset+chunks*chunkSize)), nil
}

func resumeCore(c config, folders string) {
	cLibrary, cFolders := C.CString(c.library), C.CString(folders)
	defer C.free(unsafe.Pointer(cLibrary))
	defer C.free(unsafe.Pointer(cFolders))
	if c.noGPU {
		C.gs_self_resume(nil, nil, 0)
	} else {
		C.gs_self_resume(cLibrary, cFolders, C.uint32_t(c.options))
	}
}

func pauseCore() { C.gs_self_pause() }

func ownVariables() []string {
	var hello helloMessage
	C.gs_self_variables(&hello)
	return variables(&hello)
}

func coreNVTX() unsafe.Pointer { return C.gs_self_nvtx() }
