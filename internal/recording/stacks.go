package recording

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/gpuspan/gpuspan/cupti/event"
)

// A stack's entry takes its outer frames from an earlier entry, so a few bytes can stand for many frames.
// These limits are part of the format. They bound the memory and the time that a block can cost its reader.
const (
	maxStackFrames = 512
	maxFrameText   = 4096    // the bytes in a function's name, or in a path
	maxBlockFrames = 1 << 19 // the frames of all a block's stacks, plus one for each stack
)

const (
	// A block is written when its stacks have this many frames.
	blockFrames = maxBlockFrames / 4
	// maxEntryBytes bounds the new entries for one event's stacks, so that the stacks of a huge graph cannot overfill a block.
	maxEntryBytes = blockSize
	// maxPooledBytes bounds the stacks that a reader keeps from earlier blocks.
	maxPooledBytes = 16 << 20
	frameBytes     = int(unsafe.Sizeof(event.Frame{}))
)

// A stackEntry is a stack as a block stores it.
type stackEntry struct {
	base, shared uint64 // the stack has that many of the outermost frames of the earlier entry number base
	truncated    bool
	inner        []event.Frame // the other frames, from the outermost
}

// blockStacks is a block's dictionary of stacks.
type blockStacks struct {
	frames int // counted as for maxBlockFrames

	// These fields are for writing.
	numbers map[*event.Stack]uint64
	tree    map[branch]node // the frames of all entries, with the outermost at the root
	entries map[leaf]uint64

	// These fields are for reading.
	values []*event.Stack
	pool   *stackPool // nil until it is needed
}

// A branch leads from the node number from, which is 0 for the root, to a frame that it called.
type branch struct {
	from  int
	frame event.Frame
}

// A node is the outer frames of one or more stacks. entry is the number of the first of them.
type node struct {
	number int
	entry  uint64
}

// A leaf identifies a stack by the node that has all its frames.
type leaf struct {
	node      int
	truncated bool
}

func (s *blockStacks) reset() {
	clear(s.numbers)
	clear(s.tree)
	clear(s.entries)
	clear(s.values)
	s.frames, s.values = 0, s.values[:0]
	if s.pool != nil {
		s.pool.emptyIfFull()
	}
}

// stack codes a stack, which may be nil. It must be called inside a sized part.
func (c *coder) stack(stack **event.Stack) {
	if !c.reading {
		c.code(c.stackNumber(*stack))
		return
	}
	n := c.code(0)
	*stack = nil
	if n > uint64(len(c.stacks.values)) {
		c.data.failed = true
	} else if n > 0 {
		*stack = c.stacks.values[n-1]
	}
}

// stackNumber returns the number of a stack's entry, which it writes if necessary. It returns 0 if there is no stack, or no room for it.
func (c *coder) stackNumber(stack *event.Stack) uint64 {
	s := &c.stacks
	n, known := s.numbers[stack]
	if known || stack == nil || s.frames+maxStackFrames >= maxBlockFrames || len(c.entries) >= maxEntryBytes {
		return n
	}
	if s.numbers == nil {
		s.numbers, s.tree, s.entries = map[*event.Stack]uint64{}, map[branch]node{}, map[leaf]uint64{}
	}
	frames := stack.Frames[:min(len(stack.Frames), maxStackFrames)]
	entry := stackEntry{truncated: stack.Truncated || len(frames) < len(stack.Frames)}
	next, at := uint64(len(s.entries)+1), 0
	for _, frame := range slices.Backward(frames) {
		to, known := s.tree[branch{at, frame}]
		if known {
			entry.base, entry.shared = to.entry, entry.shared+1
		} else {
			to = node{len(s.tree) + 1, next}
			s.tree[branch{at, frame}] = to
			frame.Function, frame.File = frameText(frame.Function), frameText(frame.File)
			entry.inner = append(entry.inner, frame)
		}
		at = to.number
	}
	n, known = s.entries[leaf{at, entry.truncated}]
	if !known {
		n, s.entries[leaf{at, entry.truncated}] = next, next
		c.writeEntry(stackDictionary, func() { c.stackEntry(&entry) })
	}
	// A copy of an earlier stack counts too, because numbers keeps it in memory.
	s.numbers[stack], s.frames = n, s.frames+len(frames)+1
	return n
}

// frameText returns a name or a path as the format allows it. A path need not be UTF-8.
func frameText(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) > maxFrameText {
		return strings.ToValidUTF8(text[:maxFrameText], "")
	}
	return text
}

func (c *coder) stackEntry(e *stackEntry) {
	number(c, &e.base)
	number(c, &e.shared)
	c.flags(&e.truncated)
	count := c.code(uint64(len(e.inner)))
	if count > maxStackFrames {
		c.data.failed = true
	} else if c.reading {
		e.inner = make([]event.Frame, count)
	}
	for i := range e.inner {
		shared(c, frameDictionary, &c.frames, &e.inner[i], (*coder).frame)
	}
}

func (c *coder) frame(f *event.Frame) {
	c.text(&f.Function)
	c.text(&f.File)
	number(c, &f.Line)
	c.flags(&f.Own)
	if len(f.Function) > maxFrameText || len(f.File) > maxFrameText {
		*f, c.data.failed = event.Frame{}, true
	}
}

// readStack reads the next entry of the dictionary of stacks.
func (c *coder) readStack() {
	s := &c.stacks
	var entry stackEntry
	c.stackEntry(&entry)
	var outer []event.Frame
	if entry.base > 0 && entry.base <= uint64(len(s.values)) {
		outer = s.values[entry.base-1].Frames
	}
	depth := len(entry.inner) + int(min(entry.shared, maxStackFrames+1))
	s.frames += depth + 1
	if c.failed() || entry.shared > uint64(len(outer)) || depth > maxStackFrames || s.frames > maxBlockFrames {
		c.data.failed = true
		return
	}
	slices.Reverse(entry.inner)
	if s.pool == nil {
		s.pool = new(stackPool)
	}
	s.values = append(s.values, s.pool.stack(entry.inner, outer[len(outer)-int(entry.shared):], entry.truncated))
}

// A stackPool gives equal stacks one address, although each block has its own entries for them.
// That keeps the caches of whatever uses the stacks effective. Several readers may share one.
type stackPool struct {
	mu     sync.Mutex
	stacks map[uint64]*event.Stack // by hash
	texts  map[string]string
	bytes  int
	frames []event.Frame // reused for each stack
}

var poolSeed = maphash.MakeSeed()

// stack returns the stack that has the frames inner and then outer. If outer is not from a stack that is still
// in this pool, an equal stack may get a second address.
func (p *stackPool) stack(inner, outer []event.Frame, truncated bool) *event.Stack {
	const stackBytes = 64
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stacks == nil {
		p.stacks, p.texts = map[uint64]*event.Stack{}, map[string]string{}
	}
	p.frames = p.frames[:0]
	for _, f := range inner {
		f.Function, f.File = p.text(f.Function), p.text(f.File)
		p.frames = append(p.frames, f)
	}
	p.frames = append(p.frames, outer...)

	// Equal texts have one address in the pool, so their bytes need not be hashed.
	type identity struct {
		rest           uint64
		function, file *byte
		line           uint32
		own            bool
	}
	hash := maphash.Comparable(poolSeed, truncated)
	for _, f := range p.frames {
		hash = maphash.Comparable(poolSeed, identity{hash, unsafe.StringData(f.Function), unsafe.StringData(f.File), f.Line, f.Own})
	}
	stack := p.stacks[hash]
	if stack == nil || stack.Truncated != truncated || !slices.Equal(stack.Frames, p.frames) {
		stack = &event.Stack{Frames: slices.Clone(p.frames), Truncated: truncated}
		p.stacks[hash], p.bytes = stack, p.bytes+stackBytes+frameBytes*len(p.frames)
	}
	return stack
}

func (p *stackPool) emptyIfFull() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes > maxPooledBytes {
		p.stacks, p.texts, p.bytes = nil, nil, 0
	}
}

func (p *stackPool) text(text string) string {
	const textBytes = 64
	pooled, known := p.texts[text]
	if !known {
		pooled, p.texts[text], p.bytes = text, text, p.bytes+textBytes+len(text)
	}
	return pooled
}
