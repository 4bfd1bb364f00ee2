package main

import (
	"fmt"
	"strings"
)

// The steps for NEON. v7 has the operand, and constants start at v16. Loads and stores are in Go's
// syntax. The rest is in Arm's, with the result first, and goes through encodeNEON.

var arm64 = architecture{
	name:          "arm64",
	step:          func(k kernel) string { return k.arm64 },
	binary:        "MOVD dst+0(FP), R0; MOVD left+8(FP), R1; MOVD right+16(FP), R2; MOVD bytes+24(FP), R3",
	unary:         "MOVD dst+0(FP), R0; MOVD src+8(FP), R1; MOVD bytes+16(FP), R3",
	operand32:     "FMOVD operand+24(FP), F7; FCVTDS F7, F7; VDUP V7.S[0], V7.S4",
	operand64:     "FMOVD operand+24(FP), F7; VDUP V7.D[0], V7.D2",
	constant:      "MOVD $0x%s, R4; VDUP R4, V%d.D2",
	register:      "v%d",
	firstConstant: 16,
	encode:        encodeNEON,
}

const (
	neonLeft  = "FMOVQ at(R1), F0;"
	neonBoth  = neonLeft + "FMOVQ at(R2), F1;"
	neonStore = "FMOVQ F0, at(R0)"

	// These go between the float16 in v0 and the float32 in v2 and v3.
	neonFromFloat16 = "fcvtl v2.4s, v0.4h; fcvtl2 v3.4s, v0.8h;"
	neonToFloat16   = "fcvtn v0.4h, v2.4s; fcvtn2 v0.8h, v3.4s;"

	neonWiden  = neonLeft + neonFromFloat16 + "FSTPQ (F2, F3), (2*at)(R0)"
	neonNarrow = "FLDPQ (2*at)(R1), (F2, F3);" + neonToFloat16 + neonStore
)

// lanes is fmt.Sprintf, and then puts an arrangement such as "4s" for each "T".
func lanes(arrangement, format string, args ...any) string {
	return strings.ReplaceAll(fmt.Sprintf(format, args...), ".T", "."+arrangement)
}

func neon(op, arrangement string) string {
	return neonBoth + lanes(arrangement, "%s v0.T, v0.T, v1.T;", op) + neonStore
}

func neonByOperand(op, arrangement string) string {
	return neonLeft + lanes(arrangement, "%s v0.T, v0.T, v7.T;", op) + neonStore
}

// leftNaN copies a's NaNs over b, or else a signalling NaN in b would win.
func leftNaN(arrangement, a, b string) string {
	return lanes(arrangement, "fcmeq v6.T, %[1]s.T, %[1]s.T; bif %[2]s.16b, %[1]s.16b, v6.16b;", a, b)
}

func neonFloat(op, arrangement string) string {
	return neonBoth + leftNaN(arrangement, "v0", "v1") + lanes(arrangement, "%s v0.T, v0.T, v1.T;", op) + neonStore
}

// neonWide does the arithmetic on the widened halves of a vector.
func neonWide(op string, with second) string {
	low, high := "v7", "v7"
	if with == right {
		low, high = "v4", "v5"
	}
	return fmt.Sprintf("%[1]s v2.4s, v2.4s, %[2]s.4s; %[1]s v3.4s, v3.4s, %[3]s.4s;", op, low, high)
}

// neonFloat16 needs no leftNaN, since the conversion makes every NaN quiet.
func neonFloat16(op string, with second) string {
	step := neonLeft + neonFromFloat16
	if with == right {
		step = neonBoth + neonFromFloat16 + "fcvtl v4.4s, v1.4h; fcvtl2 v5.4s, v1.8h;"
	}
	return step + neonWide(op, with) + neonToFloat16 + neonStore
}

// neonBFloat16 rounds by adding just under a half, and one more to an odd value. A NaN that comes out
// of the arithmetic has nothing in its low half, so that leaves it alone.
func neonBFloat16(op string, with second) string {
	const widen = "shll %[2]s.4s, %[1]s.4h, #16; shll2 %[3]s.4s, %[1]s.8h, #16;"
	const raiseOdd = "cmtst v6.4s, %[1]s.4s, #0x00010000.4s; sub %[1]s.4s, %[1]s.4s, v6.4s;"
	step := neonLeft + fmt.Sprintf(widen, "v0", "v2", "v3")
	if with == right {
		step += "FMOVQ at(R2), F1;" + fmt.Sprintf(widen, "v1", "v4", "v5") + leftNaN("4s", "v2", "v4") + leftNaN("4s", "v3", "v5")
	}
	return step + neonWide(op, with) + fmt.Sprintf(raiseOdd, "v2") + fmt.Sprintf(raiseOdd, "v3") +
		"addhn v0.4h, v2.4s, #0x00007fff.4s; addhn2 v0.8h, v3.4s, #0x00007fff.4s;" + neonStore
}

func neonPick64(compare string, e extreme) string {
	above, below := e.order("v0", "v1")
	return neonBoth + fmt.Sprintf("%s v2.2d, %s.2d, %s.2d; bit v0.16b, v1.16b, v2.16b;", compare, above, below) + neonStore
}

// neonPickFloat compares and selects, because fmin would put -0 below +0, and make a NaN quiet.
func neonPickFloat(arrangement string, e extreme) string {
	above, below := e.order("v0", "v1")
	return neonBoth + lanes(arrangement, "fcmge v2.T, %s.T, %s.T; fcmeq v3.T, v0.T, v0.T;"+
		"bic v2.16b, v3.16b, v2.16b; bit v0.16b, v1.16b, v2.16b;", below, above) + neonStore
}

// neonPickHalf compares the magnitudes, negated by their signs, as integers. One above infinity is a NaN's.
func neonPickHalf(infinity string, e extreme) string {
	// The arguments are the registers of the value, of its place in the order, of whether it is NaN, and of infinity.
	const place = "and %[2]s.16b, %[1]s.16b, #0x7fff.16b; cmgt %[3]s.8h, %[2]s.8h, %[4]s.8h;" +
		"cmlt v6.8h, %[1]s.8h, #0; eor %[2]s.16b, %[2]s.16b, v6.16b; sub %[2]s.8h, %[2]s.8h, v6.8h;"
	above, below := e.order("v2", "v3")
	return neonBoth + fmt.Sprintf(place, "v0", "v2", "v4", infinity) + fmt.Sprintf(place, "v1", "v3", "v5", infinity) +
		fmt.Sprintf("cmgt v2.8h, %s.8h, %s.8h;", above, below) +
		"orr v2.16b, v2.16b, v5.16b; bic v2.16b, v2.16b, v4.16b; bit v0.16b, v1.16b, v2.16b;" + neonStore
}
