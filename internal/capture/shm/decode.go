package shm

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A decoder turns one process's records into events.
type decoder struct {
	process    uint32
	started    int64
	joinedLate bool // the core ran before started, so earlier records are skipped and not counted as damaged
	timeline   timeline
	texts      texts
	payloads   payloadDecoder
	stacks     stacks
	native     nativeStacks
	handle     func(event.Event)
	streams    map[uint64]uint64 // from a stream's handle to context<<32 | stream id
	stream     struct {
		handle, id uint64
		known      bool
	} // the latest lookup in streams
	earlyNames map[uint64]string // by handle, for streams that were named before CUPTI was attached
	paused     bool
	gpu        int64 // the latest GPU watermark

	// These belong to the record that is being decoded.
	context event.SpanContext
	facts   *payloadFacts // never nil
	taken   takenStack

	// The frequent events are reused, to avoid allocation. The most frequent ones are set field by
	// field, because copying a literal that was just built stalls the CPU.
	push     event.Push
	pop      event.Pop
	start    event.RangeStart
	end      event.RangeEnd
	mark     event.Mark
	deferred event.Deferred
	call     event.Call
	ret      event.Return
	work     event.Work
	sample   event.Sample
	memory   event.Memory
}

// decode delivers the events of one record, and reports whether the record was well formed.
// tid is the thread that wrote it. A record that announces a new thread changes tid.
func (d *decoder) decode(tid *uint32, head *RawHead, record []byte) bool {
	h := event.Header{Process: d.process, Thread: *tid, Time: d.timeline.time(head.Stamp)}
	if h.Time < d.started {
		return d.joinedLate
	}
	if len(d.stacks.waiting) > 0 || d.taken.stack != nil {
		d.taken = d.stacks.claim(*tid)
	}
	switch kind := head.Kind; kind {
	case KindPush, KindStart, KindMark, KindThreadStart, KindNameThread, KindNameDevice, KindNameStream,
		KindDevice, KindFailure, KindDeferred, KindPopPayloads, KindEndPayloads:
		r, text, ok := load[RawAnnotation](record)
		if !ok || int(r.Length) > len(text) {
			return false
		}
		r.Head = *head
		if kind == KindThreadStart {
			*tid, h.Thread = uint32(r.ID), uint32(r.ID)
		}
		tail := text[(int(r.Length)+7)&^7:]
		d.context = event.SpanContext{}
		if head.Flags&FlagHasContext != 0 && !d.readContext(tail) {
			return false
		}
		d.facts = &noPayloads
		if kind == KindDeferred {
			return d.decodeDeferred(h, &r, text[:r.Length], tail)
		}
		if kind == KindDevice {
			d.decodeDevice(h, &r, text[:r.Length], tail)
			return true
		}
		if head.Flags&FlagHasPayloads != 0 {
			d.facts = d.payloads.decode(&d.texts, tail)
		}
		d.decodeAnnotation(h, &r, text[:r.Length])
	case KindPop, KindEnd, KindEndDomain, KindThreadEnd, KindGap, KindPause, KindGPUSwitched, KindReturn, KindGPUWatermark, KindStack:
		var r RawBrief
		if !loadInto(&r, record) {
			return false
		}
		d.decodeBrief(h, head, r.ID)
	case KindCall:
		var r RawCall
		return loadInto(&r, record) && d.decodeCall(h, head, &r)
	case KindMemory:
		var r RawMemory
		return loadInto(&r, record) && d.decodeMemory(h, head, &r)
	case KindStackBytes:
		return d.decodeStackBytes(*tid, head.Flags, record)
	case KindRegisters:
		var r RawRegisters
		if !loadInto(&r, record) {
			return false
		}
		d.decodeRegisters(h, head, &r)
	case KindSample:
		var r RawSample
		return loadInto(&r, record) && d.decodeSample(h, head.Arg, &r)
	case KindStreamCreated, KindStreamDestroyed:
		r, _, ok := load[RawStream](record)
		if !ok {
			return false
		}
		d.decodeStream(h, head, &r)
	case KindGraphCreated, KindGraphNode, KindGraphUpdated, KindGraphDestroyed:
		r, _, ok := load[RawGraph](record)
		if !ok {
			return false
		}
		d.handle(&event.Graph{Header: h, Change: graphChanges[kind], ID: head.Arg, Node: r.Node, From: r.From})
	case KindKernel, KindMemcpy, KindMemset, KindGraph, KindJIT:
		var r RawWork
		if !loadInto(&r, record) {
			return false
		}
		d.decodeWork(h, head, &r)
	default:
		return false
	}
	return true
}

// readContext reads the span context that follows a message, and reports whether it was well formed.
func (d *decoder) readContext(tail []byte) bool {
	r, state, ok := load[RawContext](tail)
	if !ok || int(r.Length) > len(state) {
		return false
	}
	d.context = event.SpanContext{
		TraceID: r.Trace, SpanID: r.Span, Parent: r.Parent,
		Sampled: r.Sampled != 0, State: d.texts.fromBytes(state[:r.Length]),
	}
	return true
}

// message returns an annotation's message, and whether the message or its payloads were truncated.
func (d *decoder) message(r *RawAnnotation, text []byte) tableText {
	message := d.texts.fromTable(r.String)
	if len(text) > 0 {
		message.text = d.texts.fromBytes(text)
	}
	if d.facts.message != "" {
		message.text = d.facts.message
	}
	return tableText{message.text, message.cut || r.Head.Flags&FlagCut != 0 || d.facts.truncated}
}

// decodeAnnotation delivers the event for a record that has a message.
func (d *decoder) decodeAnnotation(h event.Header, r *RawAnnotation, text []byte) {
	message := d.message(r, text)
	id := r.ID
	switch r.Head.Kind {
	case KindPush:
		d.push.Header, d.push.Depth, d.push.Context = h, int(id&math.MaxInt32), d.context
		d.push.Stack = d.taken.stack
		d.annotate(&d.push.Annotation, r, message)
		d.handle(&d.push)
	case KindStart:
		d.start.Header, d.start.ID, d.start.Context, d.start.Roams = h, id, d.context, r.Head.Flags&FlagRoams != 0
		d.start.Stack = d.taken.stack
		d.annotate(&d.start.Annotation, r, message)
		d.handle(&d.start)
	case KindMark:
		d.mark.Header, d.mark.Stack = h, d.taken.stack
		d.annotate(&d.mark.Annotation, r, message)
		d.handle(&d.mark)
	case KindThreadStart:
		d.handle(&event.ThreadStart{Header: h, Name: message.text})
	case KindNameThread:
		d.handle(&event.Name{Header: h, Of: event.NamedThread, ID: id, Text: message.text})
	case KindNameDevice:
		d.handle(&event.Name{Header: h, Of: event.NamedDevice, ID: id, Text: message.text})
	case KindNameStream:
		d.nameStream(h, id, r.Head.Flags&FlagResolved != 0, message.text)
	case KindFailure:
		function, _, _ := strings.Cut(message.text, "_") // Drop suffixes such as _v2 and _ptsz.
		d.handle(&event.Failure{Header: h, Function: function, Error: cmp.Or(d.texts.fromTable(uint32(r.Payload)).text, fmt.Sprint("CUDA error ", r.Category)), Bytes: id, Stack: d.taken.stack})
	case KindPopPayloads:
		d.pop = event.Pop{Header: h, Domain: d.texts.fromTable(r.Head.Arg).text, Depth: int(id & math.MaxInt32), Fields: d.facts.fields}
		d.pop.Message, d.pop.Truncated = message.text, message.cut
		d.handle(&d.pop)
	case KindEndPayloads:
		d.end = event.RangeEnd{Header: h, ID: id, Fields: d.facts.fields, Message: message.text, Truncated: message.cut}
		d.handle(&d.end)
	}
}

// annotate fills in the fields that ranges and marks have in common.
func (d *decoder) annotate(a *event.Annotation, r *RawAnnotation, message tableText) {
	a.Message, a.Truncated = message.text, message.cut
	a.Domain = d.texts.fromTable(r.Head.Arg).text
	a.Category = r.Category
	a.Color, a.HasColor = r.Color, r.Head.Flags&FlagHasColor != 0
	a.Payload, a.Fields = payload(r.Type, r.Payload), d.facts.fields
	if a.Category == 0 {
		a.Category = d.facts.category
	}
	if d.facts.hasColor {
		a.Color, a.HasColor = d.facts.color, true
	}
}

// payload reads NVTX's payload union, whose type is an nvtxPayloadType_t.
func payload(nvtxType uint16, bits uint64) event.Payload {
	switch nvtxType {
	case 1:
		return event.Payload{Bits: bits, Type: event.PayloadUint}
	case 2:
		return event.Payload{Bits: bits, Type: event.PayloadInt}
	case 3:
		return event.Payload{Bits: bits, Type: event.PayloadFloat}
	case 4:
		return event.Payload{Bits: uint64(uint32(bits)), Type: event.PayloadUint}
	case 5:
		return event.Payload{Bits: uint64(int32(bits)), Type: event.PayloadInt}
	case 6:
		// Widen the float through its shortest decimal form, so that 0.1f is not shown as 0.10000000149.
		narrow := float64(math.Float32frombits(uint32(bits)))
		var digits [32]byte
		wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], narrow, 'g', -1, 32)), 64)
		return event.Payload{Bits: math.Float64bits(wide), Type: event.PayloadFloat}
	}
	return event.Payload{}
}

// decodeBrief handles a record that has only a head and an id.
func (d *decoder) decodeBrief(h event.Header, head *RawHead, id uint64) {
	arg := head.Arg
	switch head.Kind {
	case KindPop:
		d.pop = event.Pop{Header: h, Domain: d.texts.fromTable(arg).text, Depth: int(id & math.MaxInt32), Lost: head.Flags&FlagLostEnd != 0}
		d.handle(&d.pop)
	case KindEnd:
		d.end = event.RangeEnd{Header: h, ID: id}
		d.handle(&d.end)
	case KindEndDomain:
		d.handle(&event.DomainEnd{Header: h, Domain: d.texts.fromTable(arg).text})
	case KindStack:
		d.keepStack(h, d.stack(uint32(id)), head.Flags)
	case KindThreadEnd:
		delete(d.stacks.last, h.Thread)
		d.handle(&event.ThreadEnd{Header: h})
	case KindGap:
		d.handle(&event.Gap{Header: h, LostEnd: head.Flags&FlagLostEnd != 0})
	case KindPause:
		d.reportPause(h, id != 0)
	case KindGPUSwitched:
		d.handle(&event.Switch{Header: h, GPU: true, On: id != 0})
		if id == 0 && arg != 0 { // The core stopped capture to limit CUPTI's memory.
			d.handle(&event.Loss{Header: h, Reason: event.LostToCUPTIMemory, Count: 0})
		}
	case KindReturn:
		r := &d.ret
		r.Header, r.Correlation, r.Result = h, arg, uint32(id)
		r.Loaded, r.ParamSizes = head.Flags&FlagLoaded != 0, d.texts.paramSizes(uint32(id>>32))
		d.handle(r)
	case KindGPUWatermark:
		// The watermark is exact, but the times of calls are converted from the TSC.
		const conversionError = int64(100 * time.Microsecond)
		d.gpu = max(d.gpu, min(int64(id), h.Time)-conversionError)
	}
}

// reportPause reports that all capture was paused or resumed.
func (d *decoder) reportPause(h event.Header, paused bool) {
	d.paused = paused
	d.handle(&event.Switch{Header: h, GPU: false, On: !paused})
}
