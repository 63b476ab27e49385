package recording

import (
	"bytes"
	"errors"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpuspan/gpuspan/cupti"
	"github.com/gpuspan/gpuspan/internal/job"
)

// anyEvents sets every field at random, so that one that the format forgets is noticed.
func anyEvents(n int) (events []cupti.Event) {
	random, types := rand.New(rand.NewSource(1)), newEvents()[1:]
	for range n {
		value, _ := quick.Value(reflect.TypeOf(types[random.Intn(len(types))]).Elem(), random)
		e := value.Addr().Interface().(cupti.Event)
		if w, ok := e.(*cupti.Work); ok && random.Intn(2) == 0 {
			w.Op, w.Bytes, w.Copy = cupti.OpKernel, 0, cupti.Copy{}
		} else if ok {
			w.Op, w.Kernel = cupti.OpMemcpy, cupti.Kernel{}
		}
		events = append(events, e, e) // the second refers to the first's strings
	}
	return append(events, &job.End{})
}

func record(t *testing.T, events []cupti.Event) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file)
	for _, e := range events {
		err = errors.Join(err, w.Write(e))
	}
	if err := errors.Join(err, w.Flush()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// readBack checks that file begins as want does, and returns how many events it has.
func readBack(t *testing.T, file []byte, want []cupti.Event) (n int, err error) {
	t.Helper()
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return 0, err
	}
	err = r.Read(func(e cupti.Event) {
		if !reflect.DeepEqual(want[n], e) && !cmp.Equal(want[n], e, cmpopts.EquateEmpty()) {
			t.Fatalf("event %d: %s", n, cmp.Diff(want[n], e))
		}
		n++
	})
	return n, err
}

func TestEveryFieldSurvives(t *testing.T) {
	events := anyEvents(2000)
	if n, err := readBack(t, record(t, events), events); n != len(events) || err != nil {
		t.Errorf("got %d of %d events: %v", n, len(events), err)
	}
}

func TestDamageNeverGivesAWrongEvent(t *testing.T) {
	events := anyEvents(12)
	file := record(t, events)
	for i := len(magic) + 4; i < len(file); i += 3 {
		flipped := bytes.Clone(file)
		flipped[i] ^= 0x81
		for _, damaged := range [][]byte{flipped, file[:i]} {
			if n, err := readBack(t, damaged, events); n < len(events) && err != nil && !errors.Is(err, ErrDamaged) {
				t.Fatalf("byte %d: %v", i, err)
			}
		}
	}
	if _, err := readBack(t, file[:len(file)-1], events); !errors.Is(err, ErrDamaged) {
		t.Errorf("a cut file gave %v", err)
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for content, want := range map[string]string{"": "not a gpuspan", strings.Repeat("text", 9): "not a gpuspan", magic + "\x09\x00\x00\x00": "version 9"} {
		if _, err := NewReader(strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", content, err)
		}
	}
}
