package state

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestPruningKeepsSpoolsTheNewestAndWhatIsNotOurs(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	home, _ := Folder()
	create := func(name string, size int64, hoursAgo int) string {
		path, when := filepath.Join(home, name), time.Now().Add(-time.Duration(hoursAgo)*time.Hour)
		for _, err := range []error{
			os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Truncate(path, size),
			os.Chtimes(path, when, when), os.Chtimes(filepath.Dir(path), when, when),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		return path
	}
	name := func(i int, ending string) string { return fmt.Sprintf("20260101-00000%d-app-host-1%s", i, ending) }
	newest := create(name(5, ".gpuspan"), keptBytes/2, 1)
	create(name(4, ".gpuspan"), keptBytes/4, 2)
	create(name(3, ".gpuspan"), keptBytes/8, 3)
	create(name(3, ".gpuspan.1"), keptBytes/4, 3)
	held, err := os.Open(create(name(2, ".gpuspan"), 1, 4))
	if err != nil || unix.Flock(int(held.Fd()), unix.LOCK_EX) != nil {
		t.Fatal(err)
	}
	defer held.Close()
	create("mine.gpuspan", keptBytes, 5)
	create(name(1, ".spool/batch"), keptBytes, 6)
	create(name(0, ".spool/batch"), 1, 7)

	deleted := append(Prune(".gpuspan"), Prune(".spool")...)
	left, _ := os.ReadDir(home)
	want := []string{filepath.Join(home, name(3, ".gpuspan"))}
	if !slices.Equal(deleted, want) || len(left) != 6 || Latest(".gpuspan") != newest {
		t.Errorf("it deleted %v, and left %v", deleted, left)
	}
}
