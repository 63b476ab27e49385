package cupti

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// idleWatermark is how often a process with no events shows that time has passed.
const idleWatermark = int64(250 * time.Millisecond)

// A process is one traced program image.
type process struct {
	decoder
	pid      int
	pidfd    int  // -1 where the kernel has none
	gone     bool // it has exited or called exec, so its memory is final
	segment  *segment
	tsc      bool
	reported int64 // the time of the last Watermark

	lost       [len(lossReasons)]uint64 // as far as reported
	categories int
}

// newProcess returns a process whose records are from start on.
func newProcess(number uint32, pid int, s *segment, start clockPair) *process {
	p := &process{pid: pid, pidfd: -1, segment: s, tsc: s.usesTSC()}
	p.decoder = decoder{process: number, texts: newTexts(s), streams: map[uint64]uint64{}}
	if now := readClocks(p.tsc); start.stamp > now.stamp || start.time > now.time {
		start = now
	}
	p.timeline.to, p.started = start, start.time
	return p
}

func (p *process) begin(executable string, variables []string, handle func(Event)) {
	p.handle = handle
	handle(&ProcessStart{Header{Process: p.process, Time: p.started}, p.pid, validText(executable), variables})
}

func (p *process) exited() bool {
	if p.pidfd < 0 {
		return errors.Is(unix.Kill(p.pid, 0), unix.ESRCH)
	}
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, 0)
	return n > 0
}

// read delivers what the process has written so far, and returns the number of records.
func (p *process) read() int {
	cut := readClocks(p.tsc)
	p.segment.look()
	// CPUs' counters may differ by a little. This is about a second on either clock.
	const slack = 1 << 31
	latest := readClocks(p.tsc).stamp + slack
	p.timeline.extend(cut)

	p.readCategories(Header{Process: p.process, Time: p.timeline.from.time})
	n := p.segment.read(cut.stamp, latest, p.decode)
	now := Header{Process: p.process, Time: cut.time}
	p.readLosses(now)
	if n > 0 || cut.time-p.reported >= idleWatermark {
		p.reported = cut.time
		p.handle(&Watermark{now, p.gpu})
	}
	return n
}

func (p *process) readCategories(h Header) {
	for table := &p.segment.header.categories; p.categories < len(table); p.categories++ {
		c := &table[p.categories]
		name := word32(&c.name).Load()
		if name == 0 {
			return
		}
		p.handle(&Name{h, NamedCategory, uint64(c.number), p.texts.fromTable(uint32(c.domain)).text, p.texts.fromTable(name).text})
	}
}

func (p *process) readLosses(h Header) {
	for i, reason := range lossReasons {
		if total := word64(&p.segment.header.lost[i]).Load(); total > p.lost[i] {
			p.handle(&Loss{h, reason, total - p.lost[i]})
			p.lost[i] = total
		}
	}
	if p.segment.damaged > 0 {
		p.handle(&Loss{h, LostCorrupted, p.segment.damaged})
		p.segment.damaged = 0
	}
}

// end follows the last read.
func (p *process) end() {
	p.handle(&ProcessEnd{Header{Process: p.process, Time: p.timeline.to.time}})
	// Munmap refuses memory that Mmap did not give.
	if !p.joinedLate && unix.Munmap(p.segment.memory) != nil {
		_ = unix.SysvShmDetach(p.segment.memory)
	}
	if p.pidfd >= 0 {
		_ = unix.Close(p.pidfd)
	}
}
