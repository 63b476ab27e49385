package recording

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/job"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stepsOfRun is steps in a run with its own id.
func stepsOfRun(id uint64, n int) []event.Event {
	events := steps(n)
	events[0].(*job.Start).Seed[0] = id
	return events
}

func bytesOf(t *testing.T, events []event.Event) []byte {
	path, _ := record(t, events, Limit{})
	file, err := os.ReadFile(path)
	check(t, err)
	return file
}

func TestJoinedFilesAreSeparateRuns(t *testing.T) {
	first, second := stepsOfRun(1, 70), stepsOfRun(2, 30)
	a, b, path := bytesOf(t, first), bytesOf(t, second), filepath.Join(t.TempDir(), "joined")
	for _, kept := range []int{len(a), len(a) - 1, len(a) / 2} {
		check(t, os.WriteFile(path, slices.Concat(a[:kept], b, b), 0o600))
		readers, err := Open([]string{path})
		if err != nil || len(readers) != 2 {
			t.Fatalf("got %d runs: %v", len(readers), err)
		}
		got, warnings := readAll(t, readers[0])
		whole := kept == len(a)
		if reflect.DeepEqual(got, first) != whole || (warnings == "") != whole {
			t.Errorf("%d bytes of the first gave %d events and %q", kept, len(got), warnings)
		}
		got, warnings = readAll(t, readers[1])
		if !reflect.DeepEqual(got, second) || warnings != "" {
			t.Errorf("the second gave %d events and %q", len(got), warnings)
		}
	}
}

func TestAPipeTakesTheJoinedPartsOfOneRunOnly(t *testing.T) {
	for _, second := range []uint64{1, 2} {
		r := newReader([]*part{partOf(slices.Concat(bytesOf(t, stepsOfRun(1, 9)), bytesOf(t, stepsOfRun(second, 9))))}, 1)
		var err error
		for err == nil {
			_, err = r.Next()
		}
		r.Close()
		if !errors.Is(err, errJoined) {
			t.Errorf("two runs gave %v", err)
		}
	}
	path, _ := record(t, steps(5000), Limit{Bytes: MinLimit, Rotate: true})
	var joined []byte
	for _, p := range append(numberedParts(path), numberedPart{path: path}) {
		file, err := os.ReadFile(p.path)
		check(t, err)
		joined = append(joined, file...)
	}
	want, _ := read(t, path)
	got, warnings := readAll(t, newReader([]*part{partOf(joined)}, 1))
	if !reflect.DeepEqual(got, want) || strings.Contains(warnings, "damaged") {
		t.Errorf("the parts gave %d of %d events, and %q", len(got), len(want), warnings)
	}
}

func TestMoreRecordingsThanOpenFilesAreRead(t *testing.T) {
	const runs = 100
	var paths []string
	for i := range uint64(runs) {
		path, _ := record(t, stepsOfRun(i+1, 20), Limit{})
		paths = append(paths, path)
	}
	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	open, _ := os.ReadDir("/proc/self/fd")
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(2*len(open) + 16), Max: limit.Max}))
	defer func() { check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	readers, err := Open(paths)
	if err != nil || len(readers) != runs {
		t.Fatalf("got %d runs: %v", len(readers), err)
	}
	for i, r := range readers {
		got, _ := readAll(t, r)
		if !reflect.DeepEqual(got, stepsOfRun(uint64(i+1), 20)) {
			t.Fatalf("run %d gave %d events", i, len(got))
		}
	}
}

func TestPartsThatAnEarlierRunLeftAreNeitherTouchedNorRead(t *testing.T) {
	limit := Limit{Bytes: MinLimit, Rotate: true}
	path, _ := record(t, stepsOfRun(1, 400), limit)
	check(t, os.Remove(path))
	before, err := os.ReadFile(path + ".1")
	check(t, err)

	events, w := stepsOfRun(2, 400), create(t, path, limit, new([]string))
	write(w, events)
	w.Close()
	got, warnings := read(t, path)
	after, _ := os.ReadFile(path + ".1")
	if !reflect.DeepEqual(got, events) || warnings != "" || w.Shortfall() != "" || !bytes.Equal(before, after) {
		t.Errorf("got %d of %d events, with %q and %q", len(got), len(events), warnings, w.Shortfall())
	}
}

func TestARecordingThatIsDeletedOrMovedMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		meddle func(folder string) error
		at     string
	}{
		"deleted":            {func(folder string) error { return os.Remove(folder + "/run") }, "out/run"},
		"moved":              {func(folder string) error { return os.Rename(folder, folder+".old") }, "out.old/run"},
		"its folder is gone": {os.RemoveAll, ""},
	} {
		t.Run(name, func(t *testing.T) {
			root, err := filepath.EvalSymlinks(t.TempDir())
			check(t, errors.Join(err, os.Mkdir(root+"/out", 0o700)))
			events, w := steps(50), create(t, root+"/out/run", Limit{}, new([]string))
			write(w, events[:50])
			check(t, c.meddle(root+"/out"))
			write(w, events[50:])
			w.Close()
			if c.at == "" {
				if w.Path() != "" || !strings.Contains(w.Shortfall(), "deleted") {
					t.Errorf("it is said to be at %q, and to lack %q", w.Path(), w.Shortfall())
				}
				return
			}
			got, _ := read(t, w.Path())
			if w.Path() != filepath.Join(root, c.at) || !reflect.DeepEqual(got, events) || w.Shortfall() != "" {
				t.Errorf("%s has %d events, and is said to lack %q", w.Path(), len(got), w.Shortfall())
			}
		})
	}
}

func TestARelativeNameOutlastsAChangeOfFolder(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	events, w := steps(400), create(t, "run", Limit{Bytes: MinLimit, Rotate: true}, new([]string))
	t.Chdir(t.TempDir())
	write(w, events)
	w.Close()
	got, _ := read(t, folder+"/run")
	if !reflect.DeepEqual(got, events) {
		t.Errorf("got %d of %d events", len(got), len(events))
	}
}

// A smallDisk takes no more than room bytes of a file.
type smallDisk struct {
	partFile
	room int64
}

func (d *smallDisk) WriteAt(b []byte, offset int64) (int, error) {
	n, err := d.partFile.WriteAt(b[:max(min(int64(len(b)), d.room-offset), 0)], offset)
	if err == nil && n < len(b) {
		err = unix.ENOSPC
	}
	return n, err
}

func TestAFullDiskCostsTheMiddleOfARecordingAndNotItsEnd(t *testing.T) {
	for _, freed := range []bool{false, true} {
		var said []string
		events, path := steps(500), filepath.Join(t.TempDir(), "run")
		w := create(t, path, Limit{}, &said)
		disk := &smallDisk{w.file, 3000}
		w.file = disk
		write(w, events[:900])
		if freed {
			disk.room = 1 << 20
		}
		write(w, events[900:])
		w.Close()
		got, warnings := read(t, path)
		if len(said) != 1 || !strings.Contains(said[0], "no space") {
			t.Errorf("it said %q", said)
		}
		if freed {
			if !reflect.DeepEqual(got, events) || w.Shortfall() != "" {
				t.Errorf("with room again, got %d of %d events, and %q", len(got), len(events), w.Shortfall())
			}
			continue
		}
		hole := slices.IndexFunc(got, isBreak)
		if hole < 100 || !strings.Contains(warnings, "lacks a stretch") || !strings.Contains(w.Shortfall(), "it has its end") {
			t.Fatalf("the hole is at %d, with %q and %q", hole, warnings, w.Shortfall())
		}
		end := got[hole+1:]
		if len(end) < 100 || !reflect.DeepEqual(got[:hole], events[:hole]) || !reflect.DeepEqual(end, events[len(events)-len(end):]) {
			t.Errorf("got %d events before the hole and %d after it, which are not the first and the last", hole, len(end))
		}
	}
}

func TestARecordingThatStoppedAtItsLimitStillOpens(t *testing.T) {
	events := steps(5)[:10]
	events = append(events, &event.Notice{Text: stoppedNotice, Warning: true})
	got, warnings := readAll(t, newReader([]*part{partOf(bytesOf(t, events))}, 1))
	if len(got) != 11 || !isBreak(got[10]) || warnings != stoppedNotice+"\n" {
		t.Errorf("got %d events and %q", len(got), warnings)
	}
}

func TestPrunedRecordingsAreNamed(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	folder := filepath.Join(os.Getenv("XDG_STATE_HOME"), "gpuspan")
	check(t, os.Mkdir(folder, 0o700))
	for i := range 101 {
		path, written := fmt.Sprintf("%s/20200101-%06d-app.gpuspan", folder, i), time.Unix(int64(i)*3600, 0)
		check(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chtimes(path, written, written)))
	}
	var said string
	w, err := Store("app", 1, Limit{}, func(text string) { said += text })
	check(t, err)
	w.Close()
	if !strings.Contains(said, "deleted 1 old recording (20200101-000000-app.gpuspan)") {
		t.Errorf("it said %q", said)
	}
}
