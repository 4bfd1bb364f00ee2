package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Go's assembler lacks most of NEON's arithmetic, so that is written as words.

// The instructions on whole vectors, with every register and the size of the lanes as zero.
var (
	integerOpcodes = map[string]uint32{
		"add": 0x4e208400, "sub": 0x6e208400, "mul": 0x4e209c00,
		"smin": 0x4e206c00, "smax": 0x4e206400, "umin": 0x6e206c00, "umax": 0x6e206400,
		"cmgt": 0x4e203400, "cmhi": 0x6e203400, "cmtst": 0x4e208c00, "cmlt": 0x4e20a800,
	}
	floatOpcodes = map[string]uint32{
		"fadd": 0x4e20d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00, "fcmeq": 0x4e20e400, "fcmge": 0x6e20e400,
	}
	// These have one size here: bytes, or conversions between lanes of 16 and 32 bits.
	fixedOpcodes = map[string]uint32{
		"and": 0x4e201c00, "bic": 0x4e601c00, "orr": 0x4ea01c00, "eor": 0x6e201c00, "bit": 0x6ea01c00, "bif": 0x6ee01c00,
		"fcvtl": 0x0e217800, "fcvtl2": 0x4e217800, "fcvtn": 0x0e216800, "fcvtn2": 0x4e216800,
		"shll": 0x2e613800, "shll2": 0x6e613800, "addhn": 0x0e604000, "addhn2": 0x4e604000,
	}
)

var vectorRegister = regexp.MustCompile(`v(\d+)\.\d+([bhsd])`)

// encodeNEON turns an instruction in Arm's syntax into a WORD, and leaves one in Go's as it is.
func encodeNEON(instruction string) string {
	registers := vectorRegister.FindAllStringSubmatch(instruction, -1)
	if registers == nil {
		return instruction
	}
	mnemonic, _, _ := strings.Cut(instruction, " ")
	size := uint32(strings.Index("bhsd", registers[0][2]))
	var word uint32
	switch {
	case integerOpcodes[mnemonic] != 0:
		word = integerOpcodes[mnemonic] | size<<22
	case floatOpcodes[mnemonic] != 0:
		word = floatOpcodes[mnemonic] | (size-2)<<22
	case fixedOpcodes[mnemonic] != 0:
		word = fixedOpcodes[mnemonic]
	default:
		panic("no opcode for " + instruction)
	}
	for i, register := range registers {
		number, _ := strconv.Atoi(register[1]) // the pattern allows only digits
		word |= uint32(number) << [...]int{0, 5, 16}[i]
	}
	return fmt.Sprintf("WORD $0x%08x /* %s */", word, instruction)
}
