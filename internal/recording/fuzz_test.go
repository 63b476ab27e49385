package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpuspan/gpuspan/cupti/event"
	"github.com/gpuspan/gpuspan/internal/correlate"
	"github.com/gpuspan/gpuspan/internal/model"
	"github.com/gpuspan/gpuspan/internal/output/otlp/shape"
	"github.com/gpuspan/gpuspan/internal/output/otlp/spans"
	"github.com/gpuspan/gpuspan/internal/output/pprof"
	"github.com/gpuspan/gpuspan/internal/output/text"
	"github.com/gpuspan/gpuspan/internal/sampling"
	"github.com/gpuspan/gpuspan/internal/stats"
)

func partOf(file []byte) *part {
	p := &part{in: io.NopCloser(bytes.NewReader(file))}
	if p.readHeader() != nil {
		return nil
	}
	p.nextBlock()
	return p
}

// FuzzReader gives block a right checksum, which no mutation would keep, and turns what is read into spans and a profile.
func FuzzReader(f *testing.F) {
	for _, name := range []string{"formats/1", "formats/2", "graphs", "two-processes", "cupy", "hang"} {
		file, err := os.ReadFile("../../test/testdata/" + name + ".gpuspan")
		if err != nil {
			f.Fatal(err)
		}
		for p := partOf(file); p.data != nil; p.nextBlock() {
			f.Add(bytes.Clone(p.plain), file[headerSize:][:min(len(file)-headerSize, 400)])
		}
	}
	withStacks := newEncoder()
	for _, e := range stackEvents(3) {
		withStacks.add(e)
	}
	withStacks.block()
	f.Add(withStacks.plain, []byte(nil))
	packer := newEncoder().zstd
	f.Fuzz(func(t *testing.T, block, rest []byte) {
		compressed := packer.EncodeAll(block, nil)
		file := append(append(binary.LittleEndian.AppendUint32(fileHeader(), uint32(len(compressed))), compressed...), rest...)
		reader, shaper := newReader([]*part{partOf(file)}, 1), shape.New(20, 10)
		var totals stats.Totals
		summary := text.Summary{Run: new(stats.Run), Totals: &totals}
		var builder spans.Builder
		var profile pprof.Profile
		var exported uint64
		c := correlate.New(correlate.Config{MaxTraceSpans: 20}, sampling.Sampler{}, func(trace *model.Trace) model.Receipt {
			totals.Add(trace)
			profile.Add(trace)
			summary.Run.Add(trace)
			root, receipt := shaper.Shape(trace)
			if root != nil {
				for s := range builder.Spans(trace, root) {
					exported += s.Weight
				}
			}
			return receipt
		}, func(string) {})
		c.Observer = &totals
		for {
			e, err := reader.Next()
			if errors.Is(err, io.EOF) || errors.Is(err, errJoined) || errors.Is(err, errLaterFormat) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			c.Handle(e)
		}
		c.Activities()
		c.Close()
		check(t, profile.Write(io.Discard, nil, nil))
		summary.Ledger = c.Ledger()
		summary.Ledger.Exported, summary.Ledger.OverRate = exported, shaper.OverRate
		words := summary.String()
		if !summary.Ledger.Balanced() {
			t.Fatal(words)
		}
	})
}

// FuzzFile is for what lies between blocks: damage, and the headers of files that were joined.
func FuzzFile(f *testing.F) {
	file, err := os.ReadFile("../../test/testdata/formats/2.gpuspan")
	check(f, err)
	f.Add(slices.Concat(file[:300], fileHeader(), file))
	path := filepath.Join(f.TempDir(), "run")
	f.Fuzz(func(t *testing.T, content []byte) {
		check(t, os.WriteFile(path, content, 0o600))
		readers, _ := Open([]string{path})
		for _, r := range readers {
			var err error
			for err == nil {
				_, err = r.Next()
			}
			r.Close()
			if !errors.Is(err, io.EOF) && !errors.Is(err, errJoined) && !errors.Is(err, errLaterFormat) {
				t.Fatal(err)
			}
		}
	})
}

// FuzzStacks checks that any stacks are read as they were written. Each byte of input is a frame, or ends a stack.
func FuzzStacks(f *testing.F) {
	f.Add([]byte("abc\x00ab\x00abd\x01abc\x00\x00b\x00"))
	e := newEncoder()
	f.Fuzz(func(t *testing.T, input []byte) {
		var stacks []*event.Stack
		var frames []event.Frame
		for _, b := range input[:min(len(input), maxStackFrames)] {
			if b > 1 {
				frames = slices.Insert(frames, 0, event.Frame{Function: string(rune(b & 3)), File: string(rune(b >> 6)), Line: uint32(b >> 3 & 7), Own: b&4 != 0})
			} else {
				stacks, frames = append(stacks, &event.Stack{Frames: frames, Truncated: b == 1}), nil
			}
		}
		events := marksWith(stacks...)
		for _, ev := range events {
			e.add(ev)
		}
		got, warnings := readAll(t, newReader([]*part{partOf(append(fileHeader(), e.block()...))}, 1))
		diff := cmp.Diff(events, got, cmpopts.EquateEmpty())
		if diff != "" || warnings != "" {
			t.Errorf("%s%s", warnings, diff)
		}
	})
}
