package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"sort"
	"strings"

	cfi "github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

// DWARF's numbers for the stack pointer and the frame pointer.
var spRegister, fpRegister = func() (uint64, uint64) {
	if isARM {
		return 31, 29
	}
	return 7, 6
}()

// registers holds the general registers, by DWARF's numbers.
type registers struct {
	values [32]uint64
	known  uint32
}

func (r *registers) get(n uint64) (uint64, bool) { return r.values[n%32], r.known>>n&1 != 0 }

func (r *registers) set(n, value uint64) {
	r.values[n] = value
	r.known |= 1 << n
}

// A rule says how to get the registers of a function's caller, at one address in the function.
// With the zero rule, that is not possible.
type rule struct {
	cfa           cfi.DWRule // gives the caller's stack pointer
	saved         []savedRegister
	returnAddress uint64 // the number of the register that holds it
	isOutermost   bool
	isSignal      bool // the caller made no call, but was interrupted
}

type savedRegister struct {
	number uint64
	cfi.DWRule
}

const sizeOfSavedRegister = 64

// toCaller changes regs to those of the caller, and returns the address at which the caller goes on.
func (r *rule) toCaller(regs *registers, stack *Memory) (pc uint64, ok bool) {
	callee := *regs
	var cfa uint64
	switch r.cfa.Rule {
	case cfi.RuleCFA:
		cfa, ok = callee.get(r.cfa.Reg)
		cfa += uint64(r.cfa.Offset)
	case cfi.RuleExpression:
		cfa, ok = evaluate(r.cfa.Expression, callee, 0, stack)
	default:
	}
	if !ok || cfa <= callee.values[spRegister] {
		return 0, false
	}
	regs.known &^= 1 << r.returnAddress
	for i := range r.saved {
		s := &r.saved[i]
		value, known := s.find(&callee, cfa, stack)
		regs.set(s.number, value)
		if !known {
			regs.known &^= 1 << s.number
		}
	}
	regs.set(spRegister, cfa)
	pc, ok = regs.get(r.returnAddress)
	if isARM {
		pc &= 1<<48 - 1 // The bits above may hold a signature.
	}
	return pc, ok
}

// find returns the value that a register had in the caller.
func (s *savedRegister) find(callee *registers, cfa uint64, stack *Memory) (uint64, bool) {
	switch s.Rule {
	case cfi.RuleOffset:
		return stack.word(cfa + uint64(s.Offset))
	case cfi.RuleRegister:
		return callee.get(s.Reg)
	case cfi.RuleValExpression:
		return evaluate(s.Expression, *callee, cfa, stack)
	case cfi.RuleExpression:
		address, known := evaluate(s.Expression, *callee, cfa, stack)
		value, readable := stack.word(address)
		return value, known && readable
	default:
		return 0, false
	}
}

// evaluate runs a DWARF expression. Compilers use those in functions that realign the stack.
func evaluate(expression []byte, regs registers, cfa uint64, stack *Memory) (uint64, bool) {
	state := op.DwarfRegisters{CFA: int64(cfa), ByteOrder: binary.LittleEndian}
	for n := range uint64(len(regs.values)) {
		value, known := regs.get(n)
		if known {
			state.AddReg(n, op.DwarfRegisterFromUint64(value))
		}
	}
	read := func(to []byte, address uint64) (int, error) {
		word, ok := stack.word(address)
		if !ok {
			return 0, io.EOF
		}
		return copy(to, binary.LittleEndian.AppendUint64(nil, word)), nil
	}
	var result int64
	var err error
	returned := attempt(func() { result, _, err = op.ExecuteStackProgram(state, expression, 8, read) })
	return uint64(result), returned && err == nil
}

// readRule returns the zero rule if the file has none for the address. It may panic if the file is damaged.
func (im *image) readRule(address uint64) (r rule) {
	entry := im.findEntry(address)
	if entry == nil || !entry.Cover(address) {
		return r
	}
	row, err := entry.EstablishFrame(address)
	if err != nil && isARM {
		dropSigning(entry)
		row, err = entry.EstablishFrame(address)
	}
	if err != nil || row.RetAddrReg >= 32 {
		return r
	}
	r = rule{cfa: row.CFA, returnAddress: row.RetAddrReg, isSignal: strings.Contains(entry.CIE.Augmentation, "S")}
	r.cfa.Expression = bytes.Clone(r.cfa.Expression)
	for number, how := range row.Regs {
		switch {
		case how.Rule == cfi.RuleUndefined && number == r.returnAddress:
			r.isOutermost = true
		case how.Rule == cfi.RuleUndefined, how.Rule == cfi.RuleSameVal, number >= 32:
			// Delve also calls a register undefined once the function has restored it.
		default:
			how.Expression = bytes.Clone(how.Expression)
			r.saved = append(r.saved, savedRegister{number, how})
		}
	}
	return r
}

// findEntry returns the last entry of .eh_frame that starts at or before an address, or nil.
// A large library has hundreds of thousands, so it looks in the linker's sorted index and parses only that one.
func (im *image) findEntry(address uint64) *cfi.FrameDescriptionEntry {
	const format, head = "\x01\x1b\x03\x3b", 12 // Every linker writes 32-bit offsets from the index's start.
	i := slices.IndexFunc(im.elf.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_GNU_EH_FRAME })
	if i < 0 {
		return nil
	}
	base := im.elf.Progs[i].Vaddr
	index := im.at(base)
	if len(index) < head || string(index[:len(format)]) != format {
		return nil
	}
	column := func(row, column int) uint64 {
		return base + uint64(int32(binary.LittleEndian.Uint32(index[head+8*row+4*column:])))
	}
	rows := min(int(binary.LittleEndian.Uint32(index[8:])), (len(index)-head)/8)
	row := sort.Search(rows, func(row int) bool { return column(row, 0) > address }) - 1
	if row < 0 {
		return nil
	}
	return im.parseEntry(column(row, 1))
}

// parseEntry makes a section of just the entry at an address and the common part that it refers to, and parses that.
func (im *image) parseEntry(address uint64) *cfi.FrameDescriptionEntry {
	const longest, mostWork = 64 << 10, 4 << 20
	record := func(address uint64) []byte {
		b := im.at(address)
		return b[:4+min(binary.LittleEndian.Uint32(b), longest)]
	}
	entry := record(address)
	common := record(address + 4 - uint64(binary.LittleEndian.Uint32(entry[4:])))
	section := slices.Concat(common, entry)
	binary.LittleEndian.PutUint32(section[len(common)+4:], uint32(len(common)+4))
	// Each of these instructions copies the rules so far, which a damaged entry could make costly.
	if len(section) > longest || bytes.Count(section, []byte{cfi.DW_CFA_remember_state})*len(section) > mostWork {
		return nil
	}
	entries, err := cfi.Parse(section, binary.LittleEndian, 0, 8, address-uint64(len(common)))
	if err != nil || len(entries) != 1 {
		return nil
	}
	return entries[0]
}

// dropSigning removes arm64's instructions that say when the return address is signed, which Delve does not know.
// Their byte may also be an operand. It is an instruction if the program fails as soon as it includes that byte.
func dropSigning(entry *cfi.FrameDescriptionEntry) {
	const negateState = 0x2d
	all := entry.Instructions
	for i := range all {
		if all[i] != negateState {
			continue
		}
		entry.Instructions = all[:i+1]
		var err error
		attempt(func() { _, err = entry.EstablishFrame(entry.End()) })
		if err != nil {
			all[i] = cfi.DW_CFA_nop
		}
	}
	entry.Instructions = all
}

// endsWithCall reports whether the last bytes of code could be a call instruction.
func endsWithCall(code []byte) bool {
	const longest = 7
	if len(code) < longest {
		return false
	}
	end := len(code)
	if isARM {
		instruction := binary.LittleEndian.Uint32(code[end-4:])
		return instruction>>26 == 0b100101 || instruction&0xfefff000 == 0xd63f0000 // BL, or BLR and its signed forms
	}
	for _, length := range []int{2, 3, 4, 6, longest} {
		if code[end-length] == 0xff && code[end-length+1]>>3&7 == 2 { // through a register or memory
			return true
		}
	}
	return code[end-5] == 0xe8
}
