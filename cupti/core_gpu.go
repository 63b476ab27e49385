package cupti

// #include "layout_gpu.h"
import "C"

// The declarations of layout_gpu.h under Go names.

type (
	callRecord   = C.struct_gs_call
	graphRecord  = C.struct_gs_graph
	streamRecord = C.struct_gs_stream
	workRecord   = C.struct_gs_work
)

const (
	noStream       = C.GS_NO_STREAM
	hazardOldCUPTI = C.GS_OLD_CUPTI

	noticeAttached         = C.GS_CUPTI_ATTACHED
	noticeNotFound         = C.GS_CUPTI_NOT_FOUND
	noticeUnloadable       = C.GS_CUPTI_UNLOADABLE
	noticeIncomplete       = C.GS_CUPTI_INCOMPLETE
	noticeRefused          = C.GS_CUPTI_REFUSED
	noticeFailed           = C.GS_CUPTI_FAILED
	noticeUncounted        = C.GS_CUPTI_UNCOUNTED
	noticeHeldBack         = C.GS_HELD_BACK
	noticeLeaks            = C.GS_CUPTI_LEAKS
	noticeOlderThanRuntime = C.GS_CUPTI_OLDER_THAN_RUNTIME
	noticeNoDriver         = C.GS_NO_DRIVER
	noticeNoWholeGraphs    = C.GS_NO_WHOLE_GRAPHS
	noticeCannotFlush      = C.GS_CUPTI_CANNOT_FLUSH
	noticeOwnLayouts       = C.GS_GUEST_WANTS_OWN_LAYOUTS
	noticeTooManyDomains   = C.GS_TOO_MANY_DOMAINS
	noticeNoKernelParams   = C.GS_NO_KERNEL_PARAMS
	noticeNoXLANames       = C.GS_GUEST_LACKS_XLA_NAMES
)

var graphChanges = [...]GraphChange{
	C.GS_GRAPH_CREATED:   GraphCreated,
	C.GS_GRAPH_NODE:      GraphNodeAdded,
	C.GS_GRAPH_UPDATED:   GraphUpdated,
	C.GS_GRAPH_DESTROYED: GraphDestroyed,
}

var migrations = [...]Migration{
	C.GS_MIGRATED_ON_REQUEST: MigratedOnRequest,
	C.GS_MIGRATED_ON_FAULT:   MigratedOnFault,
	C.GS_MIGRATED_BY_DRIVER:  MigratedByDriver,
}

var calledOps = [C.GS_APIS]Op{
	C.GS_API_KERNEL:      OpKernel,
	C.GS_API_MEMCPY:      OpMemcpy,
	C.GS_API_MEMSET:      OpMemset,
	C.GS_API_GRAPH:       OpGraph,
	C.GS_API_STREAM_SYNC: OpStreamSync,
	C.GS_API_EVENT_SYNC:  OpEventSync,
	C.GS_API_DEVICE_SYNC: OpDeviceSync,
	C.GS_API_FREE:        OpFree,
	C.GS_API_LOAD:        OpLoad,
	C.GS_API_LINK:        OpLink,
	C.GS_API_LOOKUP:      OpLookup,
}
