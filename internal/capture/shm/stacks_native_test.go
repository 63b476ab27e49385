package shm

import "testing"

func TestAThreadIsListedWhileItsStacksHoldOnlyLibraries(t *testing.T) {
	const thread = 1000
	s := NewSegment(make([]byte, ChunksOffset))
	d := decoder{texts: newTexts(s)}
	listed := func() bool { return s.header.LibraryThreads[thread%LibraryThreads] == thread }
	for range 2 {
		for range libraryStreak {
			if listed() {
				t.Fatal("it is listed too early")
			}
			d.noteLibraries(thread, true)
		}
		d.noteLibraries(thread+LibraryThreads, false)
		if !listed() {
			t.Fatal("it is not listed")
		}
		d.noteLibraries(thread, false)
	}
}
