package text

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gpuspan/gpuspan/internal/display"
	"github.com/gpuspan/gpuspan/internal/model"
)

// This file reads the lines of source that a terminal shows. No other output may hold them.

const (
	maxSourceBytes = 4 << 20 // that are read of one file
	maxSourceFiles = 64
	maxSourceWidth = 70
	// clockSlack allows for a file server whose clock is a little ahead.
	clockSlack = 2 * time.Second
)

// A recording may name any path, so only what looks like source is shown: a file with one of these endings, or a script.
var sourceEndings = strings.Fields(".py .pyx .c .h .cc .cpp .cxx .c++ .hh .hpp .hxx .inl .ipp .cu .cuh .go .rs .f .f90 .cuf .zig")

// sources reads the source of one run. A nil *sources has none.
type sources struct {
	start time.Time // of the run
	files map[string][]byte
}

// newSources takes the start of the run in nanoseconds since 1970.
func newSources(start int64) *sources {
	return &sources{start: time.Unix(0, start), files: map[string][]byte{}}
}

// line returns the printable text of a site's line, or "" if its file is not there as the run had it.
func (s *sources) line(site model.Site) string {
	if s == nil || site.Line == 0 {
		return ""
	}
	content, known := s.files[site.File]
	if !known && len(s.files) < maxSourceFiles {
		content = s.read(site.File)
		s.files[site.File] = content
	}
	number := uint32(0)
	for line := range bytes.Lines(content) {
		number++
		if number == site.Line {
			text := display.Prefix(string(bytes.TrimSpace(line)), 16*maxSourceWidth)
			text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
			return display.Cut(display.Printable(strings.TrimRight(text, " :;,{")), maxSourceWidth)
		}
	}
	return ""
}

func (s *sources) read(path string) []byte {
	// Opening a device or a pipe may have effects, or never end.
	info, err := os.Stat(path)
	if !filepath.IsAbs(path) || err != nil || !s.fits(info) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	reader := bufio.NewReader(io.LimitReader(file, min(info.Size(), maxSourceBytes)))
	beginning, _ := reader.Peek(2)
	if string(beginning) != "#!" && !slices.Contains(sourceEndings, strings.ToLower(filepath.Ext(path))) {
		return nil
	}
	content, _ := io.ReadAll(reader)
	// Some languages end a line at a lone carriage return, and others do not.
	if bytes.Count(content, []byte("\r")) != bytes.Count(content, []byte("\r\n")) {
		return nil
	}
	return content
}

// fits is false for a file that has changed since the run began, since its lines may have moved.
// mv, rsync and tar put a file in place with an earlier modification time, so its change time counts too.
func (s *sources) fits(info os.FileInfo) bool {
	latest := s.start.Add(clockSlack)
	stat, ok := info.Sys().(*syscall.Stat_t)
	if ok && time.Unix(stat.Ctim.Unix()).After(latest) {
		return false
	}
	return info.Mode().IsRegular() && !info.ModTime().After(latest)
}
