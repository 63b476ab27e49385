package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxOpenFiles = 32
	// maxIndexBytes bounds the memory that is built from all open files. A file that needs more gives fewer details.
	// The files themselves are mapped, and their pages are given back after each address.
	maxIndexBytes = 64 << 20
)

// files holds the objects that were used last, with the latest at the end.
type files []*object

// place reads what is at an offset in a file of the process pid. It returns nil if it cannot.
func (fs *files) place(key placeKey, pid int) (p *place) {
	var o *object
	i := slices.IndexFunc(*fs, func(o *object) bool { return o.id == key.file })
	if i >= 0 {
		o = (*fs)[i]
		*fs = slices.Delete(*fs, i, i+1)
	} else {
		o = openObject(key.file, pid)
	}
	if o == nil {
		return nil
	}
	attempt(func() { p = o.place(key.offset) })
	if !o.rest() || o.debug != nil && !o.debug.rest() {
		o.close()
		return nil
	}
	*fs = append(*fs, o)
	fs.trim()
	return p
}

func (fs *files) trim() {
	total := 0
	for _, o := range *fs {
		total += o.indexBytes
	}
	for len(*fs) > maxOpenFiles || len(*fs) > 1 && total > maxIndexBytes {
		total -= (*fs)[0].indexBytes
		(*fs)[0].close()
		*fs = slices.Delete(*fs, 0, 1)
	}
}

func (fs *files) closeAll() {
	for _, o := range *fs {
		o.close()
	}
	*fs = nil
}

// An object is an open executable or library.
type object struct {
	image
	debug      *image // the separate file with its debug information, or nil
	isLibrary  bool
	indexBytes int

	// Each of these is nil if the file lacks it.
	functions *functionTable
	lines     *debugInfo
	golang    *goTable
}

// openObject returns nil if the file is gone or damaged.
func openObject(id File, pid int) *object {
	// The process may be in a container, or its executable may have been replaced since.
	for _, path := range []string{id.Path, fmt.Sprint("/proc/", pid, "/root", id.Path), fmt.Sprint("/proc/", pid, "/exe")} {
		im := openImage(path, &id)
		if im == nil {
			continue
		}
		o := &object{image: *im, isLibrary: isLibrary(id.Path)}
		attempt(func() { o.golang = readGoTable(o) })
		// A library's lines are never a site, and can be most of a gigabyte.
		// Nor is the C in a Go program, which mostly passes Go's calls on.
		if !o.isLibrary && !o.isGoProgram() {
			attempt(func() { o.debug = o.findDebugFile() })
			attempt(func() { o.lines = readDebugInfo(o) })
		}
		attempt(func() { o.functions = readFunctions(o) })
		return o
	}
	return nil
}

func (o *object) close() {
	o.image.close()
	if o.debug != nil {
		o.debug.close()
	}
}

func (o *object) isGoProgram() bool { return o.golang != nil && !o.golang.isArchive }

// reserve reports whether o may take that many more bytes of memory, and counts them if so.
func (o *object) reserve(size uint64) bool {
	if size > uint64(maxIndexBytes-o.indexBytes) {
		return false
	}
	o.indexBytes += int(size)
	return true
}

// details returns the file that has o's symbols and lines.
func (o *object) details() *image {
	if o.debug != nil {
		return o.debug
	}
	return &o.image
}

// place returns nil if the offset is not in o's code.
func (o *object) place(offset uint64) *place {
	i := slices.IndexFunc(o.elf.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz })
	if i < 0 {
		return nil
	}
	address := offset - o.elf.Progs[i].Off + o.elf.Progs[i].Vaddr
	p := &place{file: o.id, inGo: o.isGoProgram(), inLibrary: o.isLibrary}
	if o.golang != nil && o.golang.holds(address) {
		p.isGo, p.frames = true, o.golang.frames(address)
		p.rule.isOutermost = len(p.frames) == 1 && p.frames[0].Function == "runtime.goexit"
		return p
	}
	p.endsCall = endsWithCall(o.data[:offset+1])
	attempt(func() { p.rule = o.readRule(address) })
	// On arm64, older releases of glibc have no table for the few instructions with which a program starts.
	const sizeOfStart = 64
	p.rule.isOutermost = p.rule.isOutermost || isARM && !o.isLibrary && p.rule.saved == nil && address-o.elf.Entry < sizeOfStart
	p.frames = o.frames(address)
	return p
}

// findDebugFile returns the file to which o's debug information was moved, or nil. Its build id must be o's.
func (o *object) findDebugFile() *image {
	id := o.buildID()
	if len(id) < 2 || o.elf.Section(".debug_info") != nil {
		return nil
	}
	paths := []string{fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:])}
	link, folder := cString(o.section(".gnu_debuglink"), 0), filepath.Dir(o.id.Path)
	if link != "" {
		paths = append(paths, filepath.Join(folder, link), filepath.Join(folder, ".debug", link))
	}
	for _, path := range paths {
		im := openImage(path, nil)
		if im == nil {
			continue
		}
		if bytes.Equal(im.buildID(), id) {
			return im
		}
		im.close()
	}
	return nil
}

// An image is an ELF file that is mapped into the agent's memory. Nothing that outlives it may point into data.
type image struct {
	id   File
	file *os.File
	data []byte
	elf  *elf.File
}

func identify(path string, info os.FileInfo) File {
	id := File{Path: path, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if ok {
		id.Inode = stat.Ino
	}
	return id
}

// openImage returns nil unless path leads to an ELF file. Unless wanted is nil, it must be that file.
func openImage(path string, wanted *File) *image {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !fitsAddressSpace(info.Size()) {
		return nil
	}
	im := &image{id: identify(path, info)}
	if wanted != nil {
		im.id.Path = wanted.Path
		if im.id != *wanted {
			return nil
		}
	}
	im.file, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	im.data, err = unix.Mmap(int(im.file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		attempt(im.parse)
	}
	if im.elf == nil {
		im.close()
		return nil
	}
	return im
}

func (im *image) parse() {
	f, err := elf.NewFile(bytes.NewReader(im.data))
	if err == nil && f.Class == elf.ELFCLASS64 && f.ByteOrder == binary.LittleEndian {
		im.elf = f
	}
}

// fitsAddressSpace reports whether mapping a file leaves Go's runtime enough room under ulimit -v.
func fitsAddressSpace(size int64) bool {
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || uint64(size) < limit.Cur/(4*maxOpenFiles)
}

// rest gives back the pages that have been read, and reports whether the file is still as it was.
func (im *image) rest() bool {
	_ = unix.Madvise(im.data, unix.MADV_DONTNEED)
	info, err := im.file.Stat()
	return err == nil && identify(im.id.Path, info) == im.id
}

func (im *image) close() {
	_ = unix.Munmap(im.data)
	_ = im.file.Close()
}

// slice returns the file's bytes at an offset, or nil if they are not all there.
func (im *image) slice(offset, size uint64) []byte {
	if offset > uint64(len(im.data)) || size > uint64(len(im.data))-offset {
		return nil
	}
	return im.data[offset:][:size:size]
}

// at returns the bytes from an address to the end of its segment, or nil if the file has none there.
func (im *image) at(address uint64) []byte {
	for _, p := range im.elf.Progs {
		skip := address - p.Vaddr
		if p.Type == elf.PT_LOAD && skip < p.Filesz {
			return im.slice(p.Off+skip, p.Filesz-skip)
		}
	}
	return nil
}

// content returns the bytes of s, or nil if s is nil, compressed or not in the file.
func (im *image) content(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS || s.Flags&elf.SHF_COMPRESSED != 0 {
		return nil
	}
	return im.slice(s.Offset, s.Size)
}

func (im *image) section(name string) []byte { return im.content(im.elf.Section(name)) }

// expand is like section, for a section of o's details that may be compressed. It reports false if that is too large.
func (o *object) expand(name string) ([]byte, bool) {
	s := o.details().elf.Section(name)
	if s == nil || s.Flags&elf.SHF_COMPRESSED == 0 {
		return o.details().content(s), true
	}
	if !o.reserve(s.Size) {
		return nil, false
	}
	data := make([]byte, s.Size)
	_, err := io.ReadFull(s.Open(), data)
	return data, err == nil
}

func (im *image) buildID() []byte {
	const head = 16 // two sizes, a type and "GNU"
	note := im.section(".note.gnu.build-id")
	return note[min(head, len(note)):]
}

// cString copies the string at an offset in a table. It is empty if there is none, or if it is absurdly long.
func cString(table []byte, offset uint32) string {
	const longest = 16 << 10
	rest := table[min(int(offset), len(table)):]
	length := bytes.IndexByte(rest[:min(len(rest), longest)], 0)
	return string(rest[:max(length, 0)])
}

// printable returns s as valid UTF-8 of a bounded length.
func printable(s string) string {
	const longest = 1024
	return strings.Clone(strings.ToValidUTF8(s[:min(len(s), longest)], "\uFFFD"))
}
