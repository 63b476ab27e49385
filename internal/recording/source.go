package recording

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A source is a regular file that is being read. Up to maxOpenFiles sources stay open, and so can still be
// read after they are rotated or deleted. Any other source is opened again for each read.
type source struct {
	path string
	info fs.FileInfo
	file *os.File // nil if it does not stay open
}

// reopening lets one source at a time be opened anew, so that together they need one descriptor.
var reopening sync.Mutex

// maxOpenFiles returns how many sources may stay open. Half of the limit is left to the rest of the
// process, and diff opens two sets of recordings.
func maxOpenFiles() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return int(min(limit.Cur, 1<<20) / 4)
}

func (s *source) ReadAt(b []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(b, offset)
	}
	reopening.Lock()
	defer reopening.Unlock()
	file, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !os.SameFile(info, s.info) {
		return 0, fmt.Errorf("%q was replaced while it was being read; try again, or raise ulimit -n", s.path)
	}
	return file.ReadAt(b, offset)
}

// release closes the file. ReadAt still works afterwards, by opening it again.
func (s *source) release() {
	if s.file != nil {
		_ = s.file.Close()
		s.file = nil
	}
}

// headers returns the offsets at which recordings begin. There are several if files were joined, as by cat.
// The first is always 0.
func (s *source) headers() []int64 {
	offsets := []int64{0}
	var frame [len(magic)]byte
	// Follow the blocks' lengths. Where that does not lead to a block or a header, search for the next header.
	for at, previous := int64(headerSize), int64(1); at != s.info.Size(); {
		n, _ := s.ReadAt(frame[:], at)
		switch {
		case string(frame[:n]) == magic:
			offsets, at, previous = append(offsets, at), at+int64(headerSize), at+1
		case n >= 8 && string(frame[4:8]) == zstdMagic:
			at, previous = at+4+int64(binary.LittleEndian.Uint32(frame[:])), at
		default:
			at = s.search(previous)
			if at < 0 {
				return offsets
			}
		}
	}
	return offsets
}

// search returns the offset of the first header at or after from, or -1.
func (s *source) search(from int64) int64 {
	buffer := make([]byte, 64<<10)
	for ; from < s.info.Size(); from += int64(len(buffer) - len(magic)) {
		n, err := s.ReadAt(buffer, from)
		i := bytes.Index(buffer[:n], []byte(magic))
		if i >= 0 {
			return from + int64(i)
		}
		if err != nil {
			break
		}
	}
	return -1
}

// A section is one of the recordings in a source. Closing it closes the source's file, so a source
// with several sections must not stay open.
type section struct {
	*io.SectionReader
	of *source
}

func (s section) Close() error {
	s.of.release()
	return nil
}
