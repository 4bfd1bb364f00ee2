package main

// A kernel is one row of the table.
type kernel struct {
	op       string
	elements string // the types that it serves; it is named after the first
	// One step for each architecture, with ";" between instructions, or "" where a plain loop is as good.
	// An operand such as #0x7fff stands for a register that repeats those bits, at the width of its digits.
	amd64, arm64 string
}

const integers = "uint8 int8 uint16 int16 uint32 int32 uint64 int64"

var table = []kernel{
	{"Sum", "uint8 int8", avx("VPADDB"), neon("add", "16b")},
	{"Sum", "uint16 int16", avx("VPADDW"), neon("add", "8h")},
	{"Sum", "uint32 int32", avx("VPADDD"), neon("add", "4s")},
	{"Sum", "uint64 int64", avx("VPADDQ"), neon("add", "2d")},
	{"Sum", "float16", avxFloat16("VADDPS", right), neonFloat16("fadd", right)},
	{"Sum", "bfloat16", avxBFloat16("VADDPS", right), neonBFloat16("fadd", right)},
	{"Sum", "float32", avx("VADDPS"), neonFloat("fadd", "4s")},
	{"Sum", "float64", avx("VADDPD"), neonFloat("fadd", "2d")},

	{"Prod", "uint8 int8", avxProd8, neon("mul", "16b")},
	{"Prod", "uint16 int16", avx("VPMULLW"), neon("mul", "8h")},
	{"Prod", "uint32 int32", avx("VPMULLD"), neon("mul", "4s")},
	{"Prod", "uint64 int64", avxProd64, ""},
	{"Prod", "float16", avxFloat16("VMULPS", right), neonFloat16("fmul", right)},
	{"Prod", "bfloat16", avxBFloat16("VMULPS", right), neonBFloat16("fmul", right)},
	{"Prod", "float32", avx("VMULPS"), neonFloat("fmul", "4s")},
	{"Prod", "float64", avx("VMULPD"), neonFloat("fmul", "2d")},

	{"Min", "int8", avx("VPMINSB"), neon("smin", "16b")},
	{"Min", "int16", avx("VPMINSW"), neon("smin", "8h")},
	{"Min", "int32", avx("VPMINSD"), neon("smin", "4s")},
	{"Min", "int64", avxPickInt64(least), neonPick64("cmgt", least)},
	{"Min", "uint8", avx("VPMINUB"), neon("umin", "16b")},
	{"Min", "uint16", avx("VPMINUW"), neon("umin", "8h")},
	{"Min", "uint32", avx("VPMINUD"), neon("umin", "4s")},
	{"Min", "uint64", avxPickUint64(least), neonPick64("cmhi", least)},
	{"Min", "float16", avxPickHalf("#0x7c00", least), neonPickHalf("#0x7c00", least)},
	{"Min", "bfloat16", avxPickHalf("#0x7f80", least), neonPickHalf("#0x7f80", least)},
	{"Min", "float32", avxPickFloat("PS", least), neonPickFloat("4s", least)},
	{"Min", "float64", avxPickFloat("PD", least), neonPickFloat("2d", least)},

	{"Max", "int8", avx("VPMAXSB"), neon("smax", "16b")},
	{"Max", "int16", avx("VPMAXSW"), neon("smax", "8h")},
	{"Max", "int32", avx("VPMAXSD"), neon("smax", "4s")},
	{"Max", "int64", avxPickInt64(greatest), neonPick64("cmgt", greatest)},
	{"Max", "uint8", avx("VPMAXUB"), neon("umax", "16b")},
	{"Max", "uint16", avx("VPMAXUW"), neon("umax", "8h")},
	{"Max", "uint32", avx("VPMAXUD"), neon("umax", "4s")},
	{"Max", "uint64", avxPickUint64(greatest), neonPick64("cmhi", greatest)},
	{"Max", "float16", avxPickHalf("#0x7c00", greatest), neonPickHalf("#0x7c00", greatest)},
	{"Max", "bfloat16", avxPickHalf("#0x7f80", greatest), neonPickHalf("#0x7f80", greatest)},
	{"Max", "float32", avxPickFloat("PS", greatest), neonPickFloat("4s", greatest)},
	{"Max", "float64", avxPickFloat("PD", greatest), neonPickFloat("2d", greatest)},

	{"And", integers, avx("VPAND"), neon("and", "16b")},
	{"Or", integers, avx("VPOR"), neon("orr", "16b")},
	{"Xor", integers, avx("VPXOR"), neon("eor", "16b")},

	{"Divide", "float16", avxFloat16("VDIVPS", operand), neonFloat16("fdiv", operand)},
	{"Divide", "bfloat16", avxBFloat16("VDIVPS", operand), neonBFloat16("fdiv", operand)},
	{"Divide", "float32", avxByOperand("VDIVPS"), neonByOperand("fdiv", "4s")},
	{"Divide", "float64", avxByOperand("VDIVPD"), neonByOperand("fdiv", "2d")},

	{"Scale", "float16", avxFloat16("VMULPS", operand), neonFloat16("fmul", operand)},
	{"Scale", "bfloat16", avxBFloat16("VMULPS", operand), neonBFloat16("fmul", operand)},
	{"Scale", "float32", avxByOperand("VMULPS"), neonByOperand("fmul", "4s")},
	{"Scale", "float64", avxByOperand("VMULPD"), neonByOperand("fmul", "2d")},

	{"Widen", "float16", avxWiden, neonWiden},
	{"Narrow", "float16", avxNarrow, neonNarrow},
}

// second says where the second input of an arithmetic instruction comes from.
type second bool

const right, operand second = false, true

// extreme says which of two values is kept.
type extreme bool

const least, greatest extreme = false, true

// order arranges two registers so that the right value is to be kept if the first is above the second.
func (e extreme) order(ofLeft, ofRight string) (above, below string) {
	if e == greatest {
		return ofRight, ofLeft
	}
	return ofLeft, ofRight
}
