package recording

import (
	"encoding/binary"
	"math/bits"
	"reflect"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/memo"
)

// Nearly all of a busy stream is the Call, the Return and the Work of kernel launches, and the ring encodes them
// in every run. This file writes the usual forms of those three events several times as fast as the coder does.
// It gives the same bytes, and a test holds it to that. Each function reports false if it has left the event to the coder.

var (
	callTag   = byte(tags[reflect.TypeFor[*event.Call]()])
	returnTag = byte(tags[reflect.TypeFor[*event.Return]()])
	workTag   = byte(tags[reflect.TypeFor[*event.Work]()])
)

const recentSlots = 1 << 10

// recentEntries caches the numbers of the current block's dictionary entries. A slot is chosen by the address of the
// kernel's name, since hashing the name would cost more than the rest of the launch.
type recentEntries struct {
	names [recentSlots]struct {
		name   string
		number uint64
	}
	kernels [recentSlots]struct {
		kernel event.Kernel
		number uint64
	}
}

func slotOf(hint uintptr) uint64 { return uint64(hint) * 0x9E3779B97F4A7C15 >> 40 % recentSlots }

// appendNumber is binary.AppendUvarint, with the usual case inline.
func appendNumber(b []byte, v uint64) []byte {
	if v < 0x80 {
		return append(b, byte(v))
	}
	return binary.AppendUvarint(b, v)
}

// appendTime appends a time's varint. It has no branch on the length, which the processor could not predict.
func appendTime(b []byte, d int64) []byte {
	v, n := zigzag(d), len(b)
	if v >= 1<<28 || cap(b)-n < 4 {
		return binary.AppendUvarint(b, v)
	}
	form := &varintForms[bits.Len32(uint32(v))]
	v += v &^ 0x7F
	v += v &^ 0x7FFF
	v += v &^ 0x7FFFFF
	binary.LittleEndian.PutUint32(b[n:n+4], uint32(v)|form.more)
	return b[:n+form.length]
}

// varintForms holds, for each number of bits up to 28, the length of the varint and its marks that more bytes follow.
var varintForms = func() (forms [33]struct {
	length int
	more   uint32
}) {
	for width := range 29 {
		length := max(width+6, 7) / 7
		forms[width].length, forms[width].more = length, 0x808080>>(32-8*length)
	}
	return forms
}()

func appendChange(b []byte, v, base uint32) []byte {
	return appendNumber(b, zigzag(int64(v)-int64(base)))
}

// beginEvent writes an event's time, and returns the data with its tag, process and thread.
func (c *coder) beginEvent(tag byte, h *event.Header) []byte {
	c.times.bytes, c.header.Time = appendTime(c.times.bytes, h.Time-c.header.Time), h.Time
	if h.Process == c.header.Process && h.Thread == c.header.Thread {
		return append(c.data.bytes, tag, 0, 0)
	}
	b := appendChange(appendChange(append(c.data.bytes, tag), h.Process, c.header.Process), h.Thread, c.header.Thread)
	c.header = *h
	return b
}

func (e *encoder) addCall(call *event.Call) bool {
	if call.Op != event.OpKernel || call.Graph != 0 || call.Capturing || call.Synchronous || call.Kernel == "" {
		return false
	}
	c, recent := &e.coder, &e.recent.names[slotOf(memo.Text(call.Kernel))]
	if recent.number == 0 || recent.name != call.Kernel {
		recent.name, recent.number = call.Kernel, c.texts.numbers[call.Kernel]
		if recent.number == 0 {
			return false
		}
	}
	const hasTarget = 4
	b := appendChange(c.beginEvent(callTag, &call.Header), call.Correlation, c.correlation)
	b = append(b, byte(event.OpKernel), 0, hasTarget)
	b = appendNumber(appendNumber(b, uint64(call.Context)), uint64(call.Stream))
	c.data.bytes, c.correlation = appendNumber(b, recent.number), call.Correlation
	if call.Stack != nil || call.ByChance {
		c.laterFields(call)
	}
	return true
}

func (e *encoder) addReturn(r *event.Return) bool {
	c := &e.coder
	if r.Correlation != c.correlation || r.Result != 0 || r.Loaded || r.ParamSizes != nil {
		return false
	}
	c.data.bytes = append(c.beginEvent(returnTag, &r.Header), 0, 0, 0, 0)
	return true
}

func (e *encoder) addWork(w *event.Work) bool {
	if w.Op != event.OpKernel || w.Batch != 0 || w.Migration != 0 {
		return false
	}
	k := &w.Kernel
	c, recent := &e.coder, &e.recent.kernels[slotOf(memo.Text(k.Name)+uintptr(k.Grid[0]+k.Grid[1]<<12+k.Block[0]<<20))]
	if recent.number == 0 || recent.kernel != *k {
		recent.kernel, recent.number = *k, c.kernels.numbers[*k]
		if recent.number == 0 {
			return false
		}
	}
	b := appendChange(c.beginEvent(workTag, &w.Header), w.Correlation, c.work.Correlation)
	c.times.bytes = appendTime(appendTime(c.times.bytes, w.Start-c.work.End), w.End-w.Start)
	c.work.End, c.work.Correlation = w.End, w.Correlation
	b = appendNumber(appendNumber(b, uint64(w.Device)), uint64(w.Context))
	b = appendNumber(appendNumber(b, uint64(w.Stream)), uint64(w.Graph))
	if w.Graph != 0 {
		b, c.work.Node = appendNumber(b, zigzag(int64(w.Node)-int64(c.work.Node))), w.Node
	}
	b = appendNumber(append(b, byte(event.OpKernel)), recent.number)
	if hasMemory(k) { // as a sized part without entries or times
		b = append(b, fieldTag, kernelMemoryField, 0, 0, 0)
		content := len(b)
		b = appendNumber(appendNumber(b, uint64(k.Carveout)), uint64(k.LocalMemory))
		b[content-2] = byte(len(b) - content)
	}
	c.data.bytes = b
	return true
}

// addLaunch adds an event if it is a usual part of a launch, and not the first of its block.
func (e *encoder) addLaunch(ev event.Event) bool {
	if len(e.coder.data.bytes) == 0 {
		return false
	}
	// Only some events matter here.
	switch ev := ev.(type) {
	case *event.Call:
		return e.addCall(ev)
	case *event.Return:
		return e.addReturn(ev)
	case *event.Work:
		return e.addWork(ev)
	}
	return false
}
