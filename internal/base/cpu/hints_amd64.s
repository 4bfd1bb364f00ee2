//go:build !race

#include "textflag.h"

// func Publish(word *atomic.Uint64, v uint64, near, far *byte)
//
// A plain store and then a fence order memory as the XCHG of sync/atomic does. But the store
// queues up right behind those that filled its line, so a reader that polls the line cannot take
// it away in between.
TEXT ·Publish(SB), NOSPLIT, $0-32
	MOVQ word+0(FP), BX
	MOVQ v+8(FP), CX
	MOVQ near+16(FP), AX
	MOVQ far+24(FP), DX
	MOVQ CX, (BX)
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0a // PREFETCHW (DX)
	LOCK
	ADDQ $0, v+8(FP)
	RET

// func Relax()
TEXT ·Relax(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func Own(lines []byte)
TEXT ·Own(SB), NOSPLIT, $0-24
	MOVQ lines_base+0(FP), AX
	MOVQ lines_len+8(FP), CX
	JMP  test

again:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX
	SUBQ $64, CX

test:
	TESTQ CX, CX
	JG    again
	RET
