package shm

import (
	"encoding/binary"
	"math/bits"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/capture/symbols"
)

const (
	// maxCopies bounds the stacks that are being put together at once. Each is that of a thread in the middle of a hook.
	maxCopies = 64
	// libraryStreak is how many stacks in a row must hold only libraries before their thread is told to take few.
	libraryStreak = 16
)

// nativeStacks puts together the copies of threads' stacks, and has them unwound.
type nativeStacks struct {
	pid   int
	hurry func() bool // may be nil

	copies map[uint32]*symbols.Snapshot // by thread
	spare  *symbols.Snapshot

	space    *symbols.AddressSpace
	mappings uint32 // the string id of space's mappings

	streaks [LibraryThreads]struct{ thread, length uint32 }
}

// SetHurry gives r a function that says when reading is urgent. r then stops waiting for a binary's
// symbols and lines, and delivers events without their stacks until those have been read.
func (r *Reader) SetHurry(hurry func() bool) { r.native.hurry = hurry }

// Backlogged reports whether more than half of the process's buffer is in use.
func (r *Reader) Backlogged() bool {
	chunks, used := (len(r.segment.memory)-ChunksOffset)/ChunkSize, 0
	for w := range chunks / 64 {
		used += bits.OnesCount64(word64(&r.segment.header.InUse[w]).Load())
	}
	return used > chunks/2
}

// decodeStackBytes adds to the copy of a thread's stack, and reports whether the record was well formed.
func (d *decoder) decodeStackBytes(thread uint32, flags uint8, record []byte) bool {
	r, content, ok := load[RawStackBytes](record)
	if !ok {
		return false
	}
	s := d.native.copyOf(thread)
	memory, limit := &s.Thread, MaxThreadStack
	if flags&FlagOfGoroutine != 0 {
		memory, limit = &s.Goroutine, MaxGoroutineStack
	}
	if flags&FlagFirstBytes != 0 {
		memory.Address, memory.Bytes = r.Address, memory.Bytes[:0]
	}
	// A signal handler may have taken a stack of its own between two parts of this one.
	if r.Address == memory.Address+uint64(len(memory.Bytes)) && len(memory.Bytes)+len(content) <= limit {
		memory.Bytes = append(memory.Bytes, content...)
	}
	return true
}

func (n *nativeStacks) copyOf(thread uint32) *symbols.Snapshot {
	s := n.copies[thread]
	if s != nil {
		return s
	}
	if n.copies == nil || len(n.copies) >= maxCopies {
		n.copies = map[uint32]*symbols.Snapshot{}
	}
	s, n.spare = n.spare, nil
	if s == nil {
		s = new(symbols.Snapshot)
	}
	s.Thread.Bytes, s.Goroutine.Bytes = s.Thread.Bytes[:0], s.Goroutine.Bytes[:0]
	n.copies[thread] = s
	return s
}

// decodeRegisters unwinds the copy of a thread's stack, and keeps the result for the thread's next record.
func (d *decoder) decodeRegisters(h event.Header, head *RawHead, r *RawRegisters) {
	n := &d.native
	s := n.copyOf(h.Thread)
	delete(n.copies, h.Thread)
	n.spare = s
	if n.space == nil || n.mappings != head.Arg {
		n.mappings = head.Arg
		n.space = symbols.NewAddressSpace(n.pid, d.readMappings(head.Arg), func() bool { return n.hurry != nil && n.hurry() })
	}
	s.PC, s.SP, s.FP, s.GoFP = r.PC, r.SP, r.FP, r.GoFP
	unwound := n.space.Unwind(s)
	d.noteLibraries(h.Thread, unwound.OnlyLibraries)
	d.keepStack(h, unwound.Stack, head.Flags)
}

func (d *decoder) readMappings(id uint32) (mappings []symbols.Mapping) {
	const longestPath, mostBytes = 4096, 4 << 20
	list, _ := d.texts.segment.entry(id)
	for size := 0; len(list) >= 4 && size < mostBytes; list = list[4:] {
		entry, _ := d.texts.segment.entry(binary.NativeEndian.Uint32(list))
		m, path, ok := load[RawMapping](entry)
		if !ok || len(path) > longestPath {
			continue
		}
		file := symbols.File{Path: string(path), Inode: m.Inode, Size: m.Size, Modified: m.Modified}
		mappings = append(mappings, symbols.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, File: file})
		size += len(entry)
	}
	return mappings
}

// noteLibraries tells the process which threads' stacks are not worth taking, such as those of PyTorch's autograd.
func (d *decoder) noteLibraries(thread uint32, onlyLibraries bool) {
	index := thread % LibraryThreads
	streak, listed := &d.native.streaks[index], word32(&d.texts.segment.header.LibraryThreads[index])
	if streak.thread != thread || !onlyLibraries {
		streak.thread, streak.length = thread, 0
	}
	if !onlyLibraries {
		if listed.Load() == thread {
			listed.Store(0)
		}
		return
	}
	streak.length++
	if streak.length == libraryStreak {
		listed.Store(thread)
	}
}
