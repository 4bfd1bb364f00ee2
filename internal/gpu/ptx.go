//go:build cgo && linux

package gpu

import (
	"fmt"
	"math"
	"strings"
)

// The reductions are written here in PTX, which the driver compiles. Each gives the bits that the CPU does in
// package reduce, NaNs included.

// An element is a type of the data. Its bits are loaded into 64-bit registers.
type element struct {
	ptx  string // the type of a load
	size int

	// The rest are for floating point.
	float        string // the type of its arithmetic
	fractionBits int
	widen        string // sets the number OUT from the bits IN
	narrow       string // sets the bits r from the number z
}

var elements = map[string]element{
	"int8": {ptx: "s8", size: 1}, "int16": {ptx: "s16", size: 2}, "int32": {ptx: "s32", size: 4}, "int64": {ptx: "s64", size: 8},
	"uint8": {ptx: "u8", size: 1}, "uint16": {ptx: "u16", size: 2}, "uint32": {ptx: "u32", size: 4}, "uint64": {ptx: "u64", size: 8},
	"float16": {"u16", 2, "f32", 10, "cvt.u16.u64 h, IN; cvt.f32.f16 OUT, h;", "cvt.rn.f16.f32 h, z; cvt.u64.u16 r, h;"},
	"bfloat16": {
		"u16", 2, "f32", 7, "cvt.u32.u64 w, IN; shl.b32 w, w, 16; mov.b32 OUT, w;",
		"mov.b32 w, z; cvt.u64.u32 r, w; bfe.u64 t, r, 16, 1; add.u64 r, r, t; add.u64 r, r, 0x7fff; shr.u64 r, r, 16;",
	},
	"float32": {"u32", 4, "f32", 23, "cvt.u32.u64 w, IN; mov.b32 OUT, w;", "mov.b32 w, z; cvt.u64.u32 r, w;"},
	"float64": {"u64", 8, "f64", 52, "mov.b64 OUT, IN;", "mov.b64 r, z;"},
}

// Each operation sets the bits r from the bits a and b, which x and y have as numbers.
var (
	integerOps = map[string]string{
		"Sum": "add.s64 r, a, b;", "Prod": "mul.lo.s64 r, a, b;", "Min": "min.WIDE r, a, b;", "Max": "max.WIDE r, a, b;",
		"And": "and.b64 r, a, b;", "Or": "or.b64 r, a, b;", "Xor": "xor.b64 r, a, b;",
	}
	floatOps = map[string]string{
		"Sum": "add.rn.FLOAT z, x, y;" + rounded, "Prod": "mul.rn.FLOAT z, x, y;" + rounded,
		"Divide": "cvt.rn.FLOAT.u32 y, divisor; div.rn.FLOAT z, x, y;" + rounded,
		"Min":    "setp.gt.FLOAT p, x, y;" + picked, "Max": "setp.lt.FLOAT p, x, y;" + picked,
	}
)

const (
	rounded = `NARROW
		setp.nan.FLOAT p, z, z; selp.b64 r, INVALID, r, p;
		setp.nan.FLOAT p, y, y; or.b64 t, b, QUIET; selp.b64 r, t, r, p;
		setp.nan.FLOAT p, x, x; or.b64 t, a, QUIET; selp.b64 r, t, r, p;`
	picked = `setp.nan.or.FLOAT p, y, y, p; setp.num.and.FLOAT p, x, x, p; selp.b64 r, b, a, p;`

	kernelText = `.version 6.0
.target sm_50
.address_size 64
.visible .entry NAME(.param .u64 dst_, .param .u64 left_, .param .u64 right_, .param .u64 count_, .param .u32 divisor_) {
	.reg .pred p;
	.reg .b16 h;
	.reg .b32 v, w, divisor;
	.reg .b64 dst, left, right, count, i, step, a, b, r, t;
	.reg .FLOAT x, y, z;
	ld.param.u64 dst, [dst_]; ld.param.u64 left, [left_]; ld.param.u64 right, [right_];
	ld.param.u64 count, [count_]; ld.param.u32 divisor, [divisor_];
	mov.u32 w, %tid.x; cvt.u64.u32 i, w;
	mov.u32 v, %ntid.x; mov.u32 w, %ctaid.x; mad.wide.u32 i, v, w, i;
	mov.u32 w, %nctaid.x; mul.wide.u32 step, v, w;
next:
	setp.ge.u64 p, i, count; @p ret;
	mad.lo.u64 t, i, SIZE, left; ld.global.TYPE a, [t];
	mad.lo.u64 t, i, SIZE, right; ld.global.TYPE b, [t];
	BODY
	mad.lo.u64 t, i, SIZE, dst; st.global.TYPE [t], r;
	add.u64 i, i, step; bra next;
}
`
)

// invalidIsNegative says which NaN this processor makes of an invalid operation.
var invalidIsNegative = math.Signbit(subtract(math.Inf(1), math.Inf(1)))

//go:noinline
func subtract(a, b float64) float64 { return a - b }

// ptx gives the module with the one kernel op_element, or "" if there is no such.
func ptx(op, name string) string {
	e, ok := elements[name]
	body, float := integerOps[op], "f32"
	if e.float != "" {
		body, float = floatOps[op], e.float
	}
	if !ok || body == "" {
		return ""
	}
	var quiet, invalid uint64
	if e.float != "" {
		sign := uint64(1) << (8*e.size - 1)
		quiet = 1 << (e.fractionBits - 1)
		if invalid = sign - quiet; invalidIsNegative {
			invalid |= sign
		}
		widen := func(out, in string) string { return strings.NewReplacer("OUT", out, "IN", in).Replace(e.widen) }
		body = widen("x", "a") + widen("y", "b") + strings.Replace(body, "NARROW", e.narrow, 1)
	}
	return strings.NewReplacer(
		"NAME", op+"_"+name, "SIZE", fmt.Sprint(e.size), "TYPE", e.ptx, "WIDE", e.ptx[:1]+"64", "FLOAT", float,
		"QUIET", fmt.Sprintf("%#x", quiet), "INVALID", fmt.Sprintf("%#x", invalid),
	).Replace(strings.Replace(kernelText, "BODY", body, 1))
}
