package cupti

import "github.com/gpuspan/gpuspan/cupti/event"

// These are the events that a [Listener] delivers, and the types of their fields. Package [event]
// declares and documents them. It also has newer events, for which there is no alias here.
//
//nolint:revive // one comment serves the whole group
type (
	Event        = event.Event
	Header       = event.Header
	Clock        = event.Clock
	ProcessStart = event.ProcessStart
	ProcessEnd   = event.ProcessEnd
	Detach       = event.Detach
	ThreadStart  = event.ThreadStart
	ThreadEnd    = event.ThreadEnd
	Annotation   = event.Annotation
	Payload      = event.Payload
	PayloadType  = event.PayloadType
	SpanContext  = event.SpanContext
	Push         = event.Push
	Pop          = event.Pop
	RangeStart   = event.RangeStart
	RangeEnd     = event.RangeEnd
	DomainEnd    = event.DomainEnd
	Mark         = event.Mark
	Name         = event.Name
	Named        = event.Named
	Watermark    = event.Watermark
	Switch       = event.Switch
	Gap          = event.Gap
	Loss         = event.Loss
	LossReason   = event.LossReason
	Notice       = event.Notice
	Device       = event.Device
	Op           = event.Op
	Call         = event.Call
	Return       = event.Return
	Failure      = event.Failure
	Compile      = event.Compile
	Graph        = event.Graph
	GraphChange  = event.GraphChange
	Work         = event.Work
	Kernel       = event.Kernel
	Copy         = event.Copy
)

// These are the constants that the events use. Package [event] documents them.
const (
	PayloadNone    = event.PayloadNone
	PayloadUint    = event.PayloadUint
	PayloadInt     = event.PayloadInt
	PayloadFloat   = event.PayloadFloat
	NamedThread    = event.NamedThread
	NamedCategory  = event.NamedCategory
	NamedDevice    = event.NamedDevice
	NamedStream    = event.NamedStream
	LostRanges     = event.LostRanges
	LostMarks      = event.LostMarks
	LostWork       = event.LostWork
	LostDetail     = event.LostDetail
	LostStrings    = event.LostStrings
	LostInCUPTI    = event.LostInCUPTI
	LostCorrupted  = event.LostCorrupted
	OpKernel       = event.OpKernel
	OpMemcpy       = event.OpMemcpy
	OpMemset       = event.OpMemset
	OpGraph        = event.OpGraph
	OpStreamSync   = event.OpStreamSync
	OpEventSync    = event.OpEventSync
	OpDeviceSync   = event.OpDeviceSync
	OpFree         = event.OpFree
	OpLoad         = event.OpLoad
	OpLink         = event.OpLink
	OpLookup       = event.OpLookup
	OpAlloc        = event.OpAlloc
	GraphCreated   = event.GraphCreated
	GraphNodeAdded = event.GraphNodeAdded
	GraphUpdated   = event.GraphUpdated
	GraphDestroyed = event.GraphDestroyed
	NoStream       = event.NoStream
)
