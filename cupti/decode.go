package cupti

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// maxStreams bounds the table of live streams, which a device reset does not empty.
const maxStreams = 1 << 16

// A decoder turns one process's records into events.
type decoder struct {
	process    uint32
	started    int64
	joinedLate bool // the core was running before started, so earlier records are no damage
	timeline   timeline
	texts      texts
	payloads   payloadDecoder
	handle     func(Event)
	streams    map[uint64]uint64 // handle to context<<32 | stream
	stream     struct {
		handle, id uint64
		known      bool
	} // of the latest call
	paused bool
	gpu    int64 // the latest GPU watermark

	// Of the record in hand.
	context SpanContext
	said    *payloadFacts // never nil

	// The frequent events, reused. The most frequent are set field by field, since copying a
	// literal that was just made stalls the CPU.
	push     Push
	pop      Pop
	start    RangeStart
	end      RangeEnd
	mark     Mark
	deferred Deferred
	call     Call
	ret      Return
	work     Work
}

// decode handles one record and reports whether it was well formed.
func (d *decoder) decode(tid *uint32, head *recordHead, record []byte) bool {
	h := Header{d.process, *tid, d.timeline.time(uint64(head.stamp))}
	if h.Time < d.started {
		return d.joinedLate
	}
	switch kind := head.kind; {
	case kind >= kindPush && kind <= kindEndPayloads:
		r, text, ok := load[annotationRecord](record)
		if !ok || int(r.length) > len(text) {
			return false
		}
		if r.head = *head; kind == kindThreadStart {
			*tid, h.Thread = uint32(r.id), uint32(r.id)
		}
		tail := text[(int(r.length)+7)&^7:]
		if d.context = (SpanContext{}); head.flags&flagHasContext != 0 && !d.readContext(tail) {
			return false
		}
		d.said = &noPayloads
		if kind == kindDeferred {
			return d.submitted(h, &r, text[:r.length], tail)
		}
		if head.flags&flagHasPayloads != 0 {
			d.said = d.payloads.decode(&d.texts, tail)
		}
		d.annotated(h, &r, text[:r.length])
	case kind >= kindPop && kind <= kindGPUWatermark:
		var r briefRecord
		if !loadInto(&r, record) {
			return false
		}
		d.brief(h, head, uint64(r.id))
	case kind == kindCall:
		var r callRecord
		return loadInto(&r, record) && d.called(h, head, &r)
	case kind == kindStreamCreated || kind == kindStreamDestroyed:
		r, _, ok := load[streamRecord](record)
		if !ok {
			return false
		}
		delete(d.streams, uint64(r.handle))
		d.stream.handle = 0
		if kind == kindStreamCreated && len(d.streams) < maxStreams {
			d.streams[uint64(r.handle)] = uint64(r.context)<<32 | uint64(r.stream)
		}
	case kind >= kindGraphCreated && kind <= kindGraphDestroyed:
		r, _, ok := load[graphRecord](record)
		if !ok {
			return false
		}
		d.handle(&Graph{h, graphChanges[kind], uint32(head.arg), uint64(r.node), uint64(r.from)})
	case kind >= kindKernel && kind <= kindJIT:
		var r workRecord
		if !loadInto(&r, record) {
			return false
		}
		d.ran(h, head, &r)
	default:
		return false
	}
	return true
}

func (d *decoder) readContext(tail []byte) bool {
	r, state, ok := load[contextRecord](tail)
	if !ok || int(r.state_length) > len(state) {
		return false
	}
	d.context = SpanContext{
		TraceID: [16]byte(tail), SpanID: [8]byte(tail[unsafe.Offsetof(r.span):]), Parent: [8]byte(tail[unsafe.Offsetof(r.parent):]),
		Sampled: r.sampled != 0, State: d.texts.fromBytes(state[:r.state_length]),
	}
	return true
}

// message returns an annotation's message, and whether any of that or of its payloads was left out.
func (d *decoder) message(r *annotationRecord, text []byte) tableText {
	message := d.texts.fromTable(uint32(r.string))
	if len(text) > 0 {
		message.text = d.texts.fromBytes(text)
	}
	if d.said.message != "" {
		message.text = d.said.message
	}
	return tableText{message.text, message.cut || r.head.flags&flagCut != 0 || d.said.truncated}
}

func (d *decoder) annotated(h Header, r *annotationRecord, text []byte) {
	message := d.message(r, text)
	id := uint64(r.id)
	switch r.head.kind {
	case kindPush:
		d.push.Header, d.push.Depth, d.push.Context = h, int(id&math.MaxInt32), d.context
		d.annotate(&d.push.Annotation, r, message)
		d.handle(&d.push)
	case kindStart:
		d.start.Header, d.start.ID, d.start.Context, d.start.Roams = h, id, d.context, r.head.flags&flagRoams != 0
		d.annotate(&d.start.Annotation, r, message)
		d.handle(&d.start)
	case kindMark:
		d.mark.Header = h
		d.annotate(&d.mark.Annotation, r, message)
		d.handle(&d.mark)
	case kindThreadStart:
		d.handle(&ThreadStart{h, message.text})
	case kindNameThread:
		d.handle(&Name{Header: h, Of: NamedThread, ID: id, Text: message.text})
	case kindNameDevice:
		d.handle(&Name{Header: h, Of: NamedDevice, ID: id, Text: message.text})
	case kindNameStream:
		known := r.head.flags&flagResolved != 0
		if !known {
			id, known = d.streams[id]
		}
		if known {
			d.handle(&Name{Header: h, Of: NamedStream, ID: id, Text: message.text})
		}
	case kindDevice:
		u := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, id), uint64(r.payload))
		uuid := fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
		d.handle(&Device{h, uint32(r.category), uuid, message.text})
	case kindNotice:
		d.handle(notice(h, uint32(r.category), id, message.text))
	case kindFailure:
		function, _, _ := strings.Cut(message.text, "_") // _v2, _ptsz
		d.handle(&Failure{h, function, cmp.Or(d.texts.fromTable(uint32(r.payload)).text, fmt.Sprint("CUDA error ", r.category)), id})
	case kindPopPayloads:
		d.pop = Pop{Header: h, Domain: d.texts.fromTable(uint32(r.head.arg)).text, Depth: int(id & math.MaxInt32), Fields: d.said.fields}
		d.pop.Message, d.pop.Truncated = message.text, message.cut
		d.handle(&d.pop)
	case kindEndPayloads:
		d.end = RangeEnd{Header: h, ID: id, Fields: d.said.fields, Message: message.text, Truncated: message.cut}
		d.handle(&d.end)
	}
}

func (d *decoder) annotate(a *Annotation, r *annotationRecord, message tableText) {
	a.Message, a.Truncated = message.text, message.cut
	a.Domain = d.texts.fromTable(uint32(r.head.arg)).text
	a.Category = uint32(r.category)
	a.Color, a.HasColor = uint32(r.color), r.head.flags&flagHasColor != 0
	a.Payload, a.Fields = payload(uint16(r.payload_type), uint64(r.payload)), d.said.fields
	if a.Category == 0 {
		a.Category = d.said.category
	}
	if d.said.hasColor {
		a.Color, a.HasColor = d.said.color, true
	}
}

// payload reads NVTX's union by its nvtxPayloadType_t.
func payload(nvtxType uint16, bits uint64) Payload {
	switch nvtxType {
	case 1:
		return Payload{bits, PayloadUint}
	case 2:
		return Payload{bits, PayloadInt}
	case 3:
		return Payload{bits, PayloadFloat}
	case 4:
		return Payload{uint64(uint32(bits)), PayloadUint}
	case 5:
		return Payload{uint64(int32(bits)), PayloadInt}
	case 6:
		// By way of its shortest decimal, so that 0.1f is not shown as 0.10000000149.
		narrow := float64(math.Float32frombits(uint32(bits)))
		var digits [32]byte
		wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(digits[:0], narrow, 'g', -1, 32)), 64)
		return Payload{math.Float64bits(wide), PayloadFloat}
	}
	return Payload{}
}

func (d *decoder) brief(h Header, head *recordHead, id uint64) {
	arg := uint32(head.arg)
	switch head.kind {
	case kindPop:
		d.pop = Pop{Header: h, Domain: d.texts.fromTable(arg).text, Depth: int(id & math.MaxInt32), Lost: head.flags&flagLostEnd != 0}
		d.handle(&d.pop)
	case kindEnd:
		d.end = RangeEnd{Header: h, ID: id}
		d.handle(&d.end)
	case kindEndDomain:
		d.handle(&DomainEnd{h, d.texts.fromTable(arg).text})
	case kindThreadEnd:
		d.handle(&ThreadEnd{h})
	case kindGap:
		d.handle(&Gap{h, head.flags&flagLostEnd != 0})
	case kindPause:
		d.switched(h, id != 0)
	case kindGPUSwitched:
		d.handle(&Switch{h, true, id != 0})
		if id == 0 && arg != 0 { // the core has stopped capture behind a kernel that runs on
			d.handle(&Loss{h, LostBehindKernel, 0})
		}
	case kindReturn:
		r := &d.ret
		r.Header, r.Correlation, r.Result = h, arg, uint32(id)
		r.Loaded, r.ParamSizes = head.flags&flagLoaded != 0, d.texts.paramSizes(uint32(id>>32))
		d.handle(r)
	case kindGPUWatermark:
		// The watermark is exact, but the times of calls are converted from the TSC.
		const conversionError = int64(100 * time.Microsecond)
		d.gpu = max(d.gpu, min(int64(id), h.Time)-conversionError)
	}
}

func (d *decoder) switched(h Header, paused bool) {
	d.paused = paused
	d.handle(&Switch{h, false, !paused})
}
