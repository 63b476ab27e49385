package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspan/gpuspan/internal/store/spool"
)

// Open returns a Reader for each run in the named files. It also finds the older parts that lie beside a
// rotated recording. A file that is named twice is read once, and a file that holds several runs gives
// several Readers. The path - stands for stdin.
func Open(paths []string) ([]*Reader, error) {
	o := opener{byID: map[uint64]*run{}, mayStayOpen: maxOpenFiles()}
	for _, path := range paths {
		if err := o.openWithOlder(ExpandHome(path)); err != nil {
			for _, r := range o.runs {
				closeAll(r.parts)
			}
			return nil, err
		}
	}
	var readers []*Reader
	var shared *stackPool
	if len(o.runs) > MaxSideBySide {
		shared = new(stackPool) // ranks have the same stacks, and a report keeps some for each rank
	}
	for _, r := range o.runs {
		slices.SortStableFunc(r.parts, func(a, b *part) int { return cmp.Compare(a.head.part, b.head.part) })
		reader := newReader(r.parts, len(o.runs))
		reader.unstarted.coder.stacks.pool = shared
		readers = append(readers, reader)
	}
	return readers, nil
}

// An opener sorts parts into runs.
type opener struct {
	runs        []*run
	byID        map[uint64]*run
	mayStayOpen int // how many more files may stay open
}

type run struct{ parts []*part }

func closeAll(parts []*part) {
	for _, p := range parts {
		_ = p.in.Close()
	}
}

func (o *opener) add(p *part) {
	r := o.byID[p.head.run]
	switch {
	case p.data == nil:
		o.runs = append(o.runs, &run{[]*part{p}})
	case r == nil:
		r = &run{[]*part{p}}
		o.runs, o.byID[p.head.run] = append(o.runs, r), r
	case slices.ContainsFunc(r.parts, func(known *part) bool { return known.head.part == p.head.part }):
		_ = p.in.Close()
	default:
		r.parts = append(r.parts, p)
	}
}

func (o *opener) openWithOlder(path string) error {
	named, err := o.openFile(path)
	if err != nil {
		return err
	}
	newest := named[len(named)-1]
	// If the newest part has no block yet, neither its run nor its number is known, so older parts may exist.
	id, known := newest.head.run, newest.data != nil
	var older []*part
	if path != "-" && (!known || newest.head.part > 0) {
		for _, numbered := range slices.Backward(numberedParts(path)) {
			if !Is(numbered.path) {
				continue
			}
			found, _ := o.openFile(numbered.path)
			if !known && len(found) > 0 && found[0].data != nil {
				id, known = found[0].head.run, true
			}
			if len(found) > 0 && found[0].data != nil && found[0].head.run == id {
				older = append(older, found...)
			} else {
				closeAll(found)
			}
		}
	}
	if newest.data == nil && len(older) > 0 {
		_ = newest.in.Close()
		named = named[:len(named)-1]
	}
	for _, p := range append(named, older...) {
		o.add(p)
	}
	return nil
}

// openFile returns the parts in a file, each at its first block. There is at least one.
func (o *opener) openFile(path string) ([]*part, error) {
	parts, err := o.findParts(path)
	if err != nil {
		return nil, err
	}
	for _, p := range parts {
		if err := p.readHeader(); err != nil {
			closeAll(parts)
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		p.nextBlock()
		p.findOrigin()
		if len(o.runs) >= MaxSideBySide {
			p.unload()
		}
	}
	return parts, nil
}

func (o *opener) findParts(path string) (parts []*part, err error) {
	if path == "-" {
		return []*part{{path: path, in: io.NopCloser(os.Stdin)}}, nil
	}
	f, err := os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file %q; name a recording that gpuspan run made", path)
	case errors.Is(err, unix.EMFILE):
		return nil, fmt.Errorf("%w; raise ulimit -n", err)
	case err != nil:
		return nil, err
	}
	info, err := f.Stat()
	switch {
	case err == nil && info.IsDir():
		_ = f.Close()
		return nil, folderError(path)
	case err != nil || !info.Mode().IsRegular():
		return []*part{{path: path, in: f}}, nil
	}
	s := &source{path: path, info: info, file: f}
	starts := s.headers()
	o.mayStayOpen--
	if o.mayStayOpen < 0 || len(starts) > 1 {
		s.release()
	}
	for i, start := range starts {
		end, readable := info.Size(), math.MaxInt64-start // the last may still be growing
		if i+1 < len(starts) {
			end, readable = starts[i+1], starts[i+1]-start
		}
		parts = append(parts, &part{path: path, in: section{io.NewSectionReader(s, start, readable), s}, size: end - start})
	}
	return parts, nil
}

func folderError(path string) error {
	if strings.HasSuffix(filepath.Clean(path), spool.Ending) {
		return fmt.Errorf("%q is a spool, which holds spans and no recording; send it to a collector with gpuspan export", path)
	}
	return fmt.Errorf("%q is a folder; name the recordings in it, as in %s", path, filepath.Join(path, "*.gpuspan"))
}

type numberedPart struct {
	path   string
	suffix uint64
}

// numberedParts returns the files named path.1, path.2 and so on, in the order of their numbers.
func numberedParts(path string) (found []numberedPart) {
	folder, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(folder, "."))
	for _, e := range entries {
		suffix, named := strings.CutPrefix(e.Name(), name+".")
		if !named {
			continue
		}
		if n, err := strconv.ParseUint(suffix, 10, 63); err == nil {
			found = append(found, numberedPart{path + "." + suffix, n})
		}
	}
	slices.SortFunc(found, func(a, b numberedPart) int { return cmp.Compare(a.suffix, b.suffix) })
	return found
}

// Is reports whether path names a recording, of any version.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	header := make([]byte, len(magic))
	_, err = io.ReadFull(f, header)
	return err == nil && string(header) == magic
}
