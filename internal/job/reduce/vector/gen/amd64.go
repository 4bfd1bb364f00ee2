package main

import "fmt"

// The steps for AVX2 and F16C. Y7 has the operand, and constants start at Y8. Of two NaNs, arithmetic
// keeps the one that Go's assembler writes second, so that is always the left one.

var amd64 = architecture{
	name:          "amd64",
	step:          func(k kernel) string { return k.amd64 },
	binary:        "MOVQ dst+0(FP), DI; MOVQ left+8(FP), SI; MOVQ right+16(FP), DX; MOVQ bytes+24(FP), CX",
	unary:         "MOVQ dst+0(FP), DI; MOVQ src+8(FP), SI; MOVQ bytes+16(FP), CX",
	operand32:     "VMOVSD operand+24(FP), X7; VCVTSD2SS X7, X7, X7; VBROADCASTSS X7, Y7",
	operand64:     "VBROADCASTSD operand+24(FP), Y7",
	constant:      "MOVQ $0x%[1]s, AX; VMOVQ AX, X%[2]d; VPBROADCASTQ X%[2]d, Y%[2]d",
	register:      "Y%d",
	firstConstant: 8,
	encode:        func(instruction string) string { return instruction },
}

const (
	avxLeft  = "VMOVDQU at(SI), Y0;"
	avxBoth  = avxLeft + "VMOVDQU at(DX), Y1;"
	avxStore = "VMOVDQU Y0, at(DI)"

	// The odd bytes are multiplied in place, and the even ones are the low halves of the words' products.
	avxProd8 = avxBoth + "VPMULLW Y1, Y0, Y2; VPAND #0x00ff, Y2, Y2;" +
		"VPSRLW $8, Y0, Y0; VPAND #0xff00, Y1, Y1; VPMULLW Y1, Y0, Y0; VPOR Y2, Y0, Y0;" + avxStore

	// Long multiplication, in digits of 32 bits.
	avxProd64 = avxBoth + "VPSRLQ $32, Y0, Y2; VPSRLQ $32, Y1, Y3; VPMULUDQ Y1, Y2, Y2; VPMULUDQ Y0, Y3, Y3;" +
		"VPADDQ Y3, Y2, Y2; VPSLLQ $32, Y2, Y2; VPMULUDQ Y1, Y0, Y0; VPADDQ Y2, Y0, Y0;" + avxStore

	avxWiden = "VCVTPH2PS at(SI), Y0; VCVTPH2PS (at+16)(SI), Y1; VMOVDQU Y0, (2*at)(DI); VMOVDQU Y1, (2*at+32)(DI)"

	// $0 rounds to nearest even in every mode.
	avxStoreFloat16 = "VCVTPS2PH $0, Y0, X0; VCVTPS2PH $0, Y1, X1; VMOVDQU X0, at(DI); VMOVDQU X1, (at+16)(DI)"
	avxNarrow       = "VMOVDQU (2*at)(SI), Y0; VMOVDQU (2*at+32)(SI), Y1;" + avxStoreFloat16
)

func avx(op string) string { return avxLeft + op + " at(DX), Y0, Y0;" + avxStore }

func avxByOperand(op string) string { return avxLeft + op + " Y7, Y0, Y0;" + avxStore }

func avxFloat16(op string, with second) string {
	step, low, high := "VCVTPH2PS at(SI), Y0; VCVTPH2PS (at+16)(SI), Y1;", "Y7", "Y7"
	if with == right {
		step, low, high = step+"VCVTPH2PS at(DX), Y2; VCVTPH2PS (at+16)(DX), Y3;", "Y2", "Y3"
	}
	return step + fmt.Sprintf("%[1]s %[2]s, Y0, Y0; %[1]s %[3]s, Y1, Y1;", op, low, high) + avxStoreFloat16
}

// avxBFloat16 widens the even elements by a shift and the odd ones by a mask. A NaN that comes out of
// the arithmetic has nothing in its low half, so the rounding leaves it alone.
func avxBFloat16(op string, with second) string {
	const split = "VPSLLD $16, %[1]s, %[2]s; VPAND #0xffff0000, %[1]s, %[1]s;"
	const round = "VPSRLD $16, %[1]s, Y4; VPAND #0x00000001, Y4, Y4; VPADDD #0x00007fff, %[1]s, %[1]s; VPADDD Y4, %[1]s, %[1]s;"
	step, odd, even := avxLeft, "Y7", "Y7"
	if with == right {
		step, odd, even = avxBoth+fmt.Sprintf(split, "Y1", "Y3"), "Y1", "Y3"
	}
	return step + fmt.Sprintf(split, "Y0", "Y2") + fmt.Sprintf("%[1]s %[2]s, Y0, Y0; %[1]s %[3]s, Y2, Y2;", op, odd, even) +
		fmt.Sprintf(round, "Y0") + fmt.Sprintf(round, "Y2") + "VPSRLD $16, Y2, Y2; VPBLENDW $0x55, Y2, Y0, Y0;" + avxStore
}

func avxPickInt64(e extreme) string { return avxBoth + avxPick64(e.order("Y0", "Y1")) }

// avxPickUint64 flips the top bits, since the only comparison is signed.
func avxPickUint64(e extreme) string {
	return avxBoth + "VPXOR #0x8000000000000000, Y0, Y2; VPXOR #0x8000000000000000, Y1, Y3;" + avxPick64(e.order("Y2", "Y3"))
}

func avxPick64(above, below string) string {
	return fmt.Sprintf("VPCMPGTQ %s, %s, Y2; VBLENDVPD Y2, Y1, Y0, Y0;", below, above) + avxStore
}

// avxPickFloat compares and selects, because VMINPS would lose a NaN, and flush a subnormal in some modes.
// $0x16 is "above, or either is NaN", and $7 is "neither is NaN".
func avxPickFloat(suffix string, e extreme) string {
	above, below := e.order("Y0", "Y1")
	return avxBoth + fmt.Sprintf("VCMP%[1]s $0x16, %[2]s, %[3]s, Y2; VCMP%[1]s $7, Y0, Y0, Y3; VAND%[1]s Y3, Y2, Y2;"+
		"VBLENDV%[1]s Y2, Y1, Y0, Y0;", suffix, below, above) + avxStore
}

// avxPickHalf compares the magnitudes, negated by their signs, as integers. One above infinity is a NaN's.
func avxPickHalf(infinity string, e extreme) string {
	above, below := e.order("Y2", "Y3")
	return avxBoth + fmt.Sprintf("VPAND #0x7fff, Y0, Y2; VPAND #0x7fff, Y1, Y3; VPCMPGTW %[1]s, Y2, Y4; VPCMPGTW %[1]s, Y3, Y5;"+
		"VPSIGNW Y0, Y2, Y2; VPSIGNW Y1, Y3, Y3; VPCMPGTW %[2]s, %[3]s, Y2;"+
		"VPOR Y5, Y2, Y2; VPANDN Y2, Y4, Y2; VPBLENDVB Y2, Y1, Y0, Y0;", infinity, below, above) + avxStore
}
