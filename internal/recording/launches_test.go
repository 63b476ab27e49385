package recording

import (
	"bytes"
	"encoding/binary"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/eventtest"
)

func checkSameBytes(t *testing.T, events []event.Event) (quickly int) {
	t.Helper()
	fast, plain := newEncoder(), newEncoder()
	for i, e := range events {
		if fast.addLaunch(e) {
			quickly++
		} else {
			fast.addAny(e)
		}
		plain.addAny(e)
		if fast.size() != plain.size() {
			t.Fatalf("event %d differs: %+v", i, e)
		}
		if (i%5000 == 4999 || i == len(events)-1) && !bytes.Equal(fast.block(), plain.block()) {
			t.Fatalf("the block before event %d differs", i)
		}
	}
	return quickly
}

func TestLaunchesGetTheCodersBytes(t *testing.T) {
	recorded, _ := read(t, "../../test/testdata/operators.gpuspan")
	if checkSameBytes(t, recorded) == 0 {
		t.Error("no event took the quick way")
	}

	// Each field in turn gets random values, so that one which is added later cannot be forgotten.
	random, work := rand.New(rand.NewSource(1)), eventtest.Kernel("k")
	var events []event.Event
	for _, usual := range []event.Event{&event.Call{Op: event.OpKernel, Kernel: "k"}, &event.Return{}, &work} {
		kind := reflect.TypeOf(usual).Elem()
		for field := range kind.NumField() {
			for range 10 {
				changed := reflect.New(kind)
				changed.Elem().Set(reflect.ValueOf(usual).Elem())
				value, _ := quick.Value(kind.Field(field).Type, random)
				changed.Elem().Field(field).Set(value)
				events = append(events, &event.Call{}, usual, changed.Interface().(event.Event), changed.Interface().(event.Event))
			}
		}
	}
	checkSameBytes(t, events)
}

func TestTimesAreVarints(t *testing.T) {
	for bit := range 63 {
		for _, d := range []int64{1 << bit, 1<<bit - 1, -1 << bit, -1<<bit - 1} {
			if got, want := appendTime(make([]byte, 1, 16), d), binary.AppendUvarint([]byte{0}, zigzag(d)); !bytes.Equal(got, want) {
				t.Errorf("%d: got %x, want %x", d, got, want)
			}
		}
	}
}
