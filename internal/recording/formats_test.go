package recording

import (
	"encoding/binary"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

// Released formats must open for good, so the files that these tests read are never made anew.

// format1Events returns what testdata/format1.gpuspan was written from, by the release that had
// format 1. The events are made up: there is one of each type, and each field of format 1 is set in some event.
func format1Events() []event.Event {
	var now int64
	h := func() event.Header {
		now += 1000
		return event.Header{Process: 1, Thread: 7, Time: now}
	}
	annotation := event.Annotation{
		Message: "message", Domain: "domain", Payload: event.Payload{Bits: 1 << 63, Type: event.PayloadInt}, Fields: `{"a":1}`,
		Category: 2, Color: 0xFF76B900, HasColor: true, Truncated: true,
	}
	ids := event.SpanContext{TraceID: [16]byte{1, 15: 2}, SpanID: [8]byte{3, 7: 4}, Parent: [8]byte{5, 7: 6}, Sampled: true, State: "vendor=x"}
	kernel := event.Kernel{Name: "kernel", Grid: [3]uint32{1, 2, 3}, Block: [3]uint32{4, 5, 6}, Registers: 32, SharedMemory: 1024}
	return []event.Event{
		&job.Start{
			Seed: [2]uint64{11, 12}, PID: 7, Executable: "python", Program: "train.py", Caller: ids,
			Resource: []job.Attribute{{Key: job.ServiceName, Value: "trainer"}}, Variables: []string{"RANK=0"},
		},
		&event.Clock{Header: h(), Unix: 1e18},
		&event.ProcessStart{Header: h(), PID: 8, Executable: "worker", Variables: []string{"RANK=1", "WORLD_SIZE=2"}},
		&event.ThreadStart{Header: h(), Name: "main"},
		&event.Device{Header: h(), Index: 1, UUID: "uuid", Model: "model"},
		&event.Name{Header: h(), Of: event.NamedCategory, ID: 2, Domain: "domain", Text: "category"},
		&event.Push{Header: h(), Annotation: annotation, Depth: 3, Context: ids},
		&event.RangeStart{Header: h(), Annotation: annotation, ID: 40, Context: ids, Roams: true},
		&event.Mark{Header: h(), Annotation: annotation},
		&event.Graph{Header: h(), Change: event.GraphNodeAdded, ID: 5, Node: 5<<32 | 1, From: 4<<32 | 1},
		&event.Call{Header: h(), Correlation: 90, Op: event.OpGraph, Graph: 77, Capturing: true, Synchronous: true, Context: 1, Stream: 13, Kernel: "kernel"},
		&event.Failure{Header: h(), Function: "cuMemAlloc", Error: "CUDA_ERROR_OUT_OF_MEMORY", Bytes: 1 << 40},
		&event.Return{Header: h(), Correlation: 90, Result: 2, Loaded: true, ParamSizes: []uint32{8, 4}},
		&event.Compile{Header: h(), Start: 10_100, End: 10_200, Correlation: 90},
		&event.Work{Header: h(), Start: 10_300, End: 10_400, Correlation: 90, Device: 1, Context: 1, Stream: 13, Graph: 5, Node: 5<<32 | 1, Op: event.OpKernel, Kernel: kernel},
		&event.Work{Header: h(), Start: 10_500, End: 10_600, Correlation: 91, Op: event.OpMemcpy, Bytes: 4096, Copy: event.Copy{Kind: 1, Source: 2, Destination: 3}},
		&event.Watermark{Header: h(), GPU: 12_000},
		&event.RangeEnd{Header: h(), ID: 40, Fields: `{"b":2}`},
		&event.Pop{Header: h(), Domain: "domain", Depth: 3, Fields: `{"c":3}`, Lost: true},
		&event.DomainEnd{Header: h(), Domain: "domain"},
		&event.Switch{Header: h(), GPU: true},
		&event.Switch{Header: h(), On: true},
		&event.Gap{Header: h(), LostEnd: true},
		&event.Loss{Header: h(), Reason: event.LostInCUPTI, Count: 300},
		&event.Notice{Header: h(), Text: "a warning", Warning: true},
		&event.ThreadEnd{Header: h()},
		&event.Detach{Header: h()},
		&event.ProcessEnd{Header: h()},
		&job.End{Header: h(), Exit: job.Exit{Stopped: true, Known: true, Code: 137, Signal: 9}},
	}
}

func TestEveryKindOfEventIsReadFromFormat1(t *testing.T) {
	const path = "testdata/format1.gpuspan"
	file, err := os.ReadFile(path)
	check(t, err)
	format := binary.LittleEndian.Uint32(file[len(magic):])
	if format != 1 {
		t.Fatalf("the file has format %d", format)
	}
	got, warnings := read(t, path)
	diff := cmp.Diff(format1Events(), got)
	if diff != "" || warnings != "" {
		t.Errorf("%s%s", warnings, diff)
	}
	for _, kind := range types[1:firstSizedTag] {
		if !slices.ContainsFunc(got, func(e event.Event) bool { return reflect.TypeOf(e) == reflect.TypeOf(kind) }) {
			t.Errorf("the file has no %T", kind)
		}
	}
}

// The file of format 2 holds the events of 1.gpuspan, which are from a real run. Before the end of the
// process it also holds made-up events, of the types and with the fields that are new to format 2.
func TestTheFileOfFormat2HasWhatWasPutIn(t *testing.T) {
	want, _ := read(t, "../../test/testdata/formats/1.gpuspan")
	at := slices.IndexFunc(want, func(e event.Event) bool { return reflect.TypeOf(e) == reflect.TypeFor[*event.ProcessEnd]() })
	h := *want[at].Head()
	h.Thread = 9
	named := func(message string) event.Annotation { return event.Annotation{Message: message} }
	copied := event.Work{Header: h, Start: h.Time - 900, End: h.Time - 800, Op: event.OpMemcpy, Bytes: 4096, Copy: event.Copy{Kind: 1}}
	batch, migration := copied, copied
	batch.Batch, batch.Stream, migration.Migration, migration.Stream = 3, 7, event.MigratedOnFault, event.NoStream
	want = slices.Insert(want, at, []event.Event{
		&event.Push{Header: h, Annotation: named("pushed")}, &event.Pop{Header: h, Message: "renamed", Truncated: true},
		&event.RangeStart{Header: h, Annotation: named("started"), ID: 99}, &event.RangeEnd{Header: h, ID: 99, Message: "renamed"},
		&event.Deferred{Header: h, Annotation: named("deferred"), Start: h.Time - 500, End: h.Time - 100}, &batch, &migration,
		&job.LiveGraph{
			Header: h, ID: 99, Created: h.Time, Count: 1, Ranges: []job.GraphRange{{Annotation: named("captured")}},
			Nodes: []job.GraphNode{{ID: 99 << 32, Range: 1, Position: 1, ParamSizes: []uint32{8}}},
		},
	}...)
	got, warnings := read(t, "../../test/testdata/formats/2.gpuspan")
	diff := cmp.Diff(want, got)
	if diff != "" || warnings != "" {
		t.Errorf("%s%s", warnings, diff)
	}
}
