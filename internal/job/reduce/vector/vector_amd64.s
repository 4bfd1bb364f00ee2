#include "textflag.h"

// Each loop takes 64 bytes a step, unaligned, and loads both inputs before it stores.

#define LOAD \
	VMOVUPD (SI)(AX*1), Y0   \
	VMOVUPD 32(SI)(AX*1), Y1 \
	VMOVUPD (DX)(AX*1), Y2   \
	VMOVUPD 32(DX)(AX*1), Y3

#define STORE(again) \
	VMOVUPD Y0, (DI)(AX*1)   \
	VMOVUPD Y1, 32(DI)(AX*1) \
	ADDQ    $64, AX          \
	CMPQ    AX, CX           \
	JB      again            \
	VZEROUPPER               \
	RET

#define PLAIN(OP) \
	OP Y2, Y0, Y0 \
	OP Y3, Y1, Y1

// MIN and MAX give their second operand on a tie or a NaN. That is made the left one here, and
// then the right one is taken where it alone is NaN.
#define PICK(OP, CMP, BLEND, left, right) \
	OP      left, right, Y4   \
	CMP     $3, right, right, Y5 \
	CMP     $7, left, left, Y6 \
	VANDPD  Y5, Y6, Y5        \
	BLEND   Y5, right, Y4, left

#define KERNELS(ADD, MUL, MIN, MAX, CMP, BLEND) \
	XORQ AX, AX \
	CMPB BX, $2 \
	JB   sum    \
	JE   prod   \
	CMPB BX, $3 \
	JE   min    \
max: \
	LOAD \
	PICK(MAX, CMP, BLEND, Y0, Y2) \
	PICK(MAX, CMP, BLEND, Y1, Y3) \
	STORE(max) \
min: \
	LOAD \
	PICK(MIN, CMP, BLEND, Y0, Y2) \
	PICK(MIN, CMP, BLEND, Y1, Y3) \
	STORE(min) \
prod: \
	LOAD \
	PLAIN(MUL) \
	STORE(prod) \
sum: \
	LOAD \
	PLAIN(ADD) \
	STORE(sum)

// func combine64(op Op, dst, left, right *byte, n int)
TEXT ·combine64(SB), NOSPLIT, $0-40
	MOVB op+0(FP), BX
	MOVQ dst+8(FP), DI
	MOVQ left+16(FP), SI
	MOVQ right+24(FP), DX
	MOVQ n+32(FP), CX
	KERNELS(VADDPD, VMULPD, VMINPD, VMAXPD, VCMPPD, VBLENDVPD)

// func combine32(op Op, dst, left, right *byte, n int)
TEXT ·combine32(SB), NOSPLIT, $0-40
	MOVB op+0(FP), BX
	MOVQ dst+8(FP), DI
	MOVQ left+16(FP), SI
	MOVQ right+24(FP), DX
	MOVQ n+32(FP), CX
	KERNELS(VADDPS, VMULPS, VMINPS, VMAXPS, VCMPPS, VBLENDVPS)
