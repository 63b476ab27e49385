package shm

import "github.com/gpuspan/gpuspan/cupti/event"

// These tables translate the constants in shared memory to those of package event.

var lossReasons = [LossKinds]event.LossReason{
	LostRanges:        event.LostRanges,
	LostMarks:         event.LostMarks,
	LostWork:          event.LostWork,
	LostDetail:        event.LostDetail,
	LostStrings:       event.LostStrings,
	LostInCUPTI:       event.LostInCUPTI,
	LostUnsupported:   event.LostUnsupported,
	LostToCUPTIMemory: event.LostToCUPTIMemory,
	LostStacks:        event.LostStacks,
}

var graphChanges = [...]event.GraphChange{
	KindGraphCreated:   event.GraphCreated,
	KindGraphNode:      event.GraphNodeAdded,
	KindGraphUpdated:   event.GraphUpdated,
	KindGraphDestroyed: event.GraphDestroyed,
}

var migrations = [...]event.Migration{
	MigratedOnRequest: event.MigratedOnRequest,
	MigratedOnFault:   event.MigratedOnFault,
	MigratedByDriver:  event.MigratedByDriver,
}

var calledOps = [APIS]event.Op{
	APIKernel:     event.OpKernel,
	APIMemcpy:     event.OpMemcpy,
	APIMemset:     event.OpMemset,
	APIGraph:      event.OpGraph,
	APIStreamSync: event.OpStreamSync,
	APIEventSync:  event.OpEventSync,
	APIDeviceSync: event.OpDeviceSync,
	APIFree:       event.OpFree,
	APILoad:       event.OpLoad,
	APILink:       event.OpLink,
	APILookup:     event.OpLookup,
	APIAlloc:      event.OpAlloc,
}
