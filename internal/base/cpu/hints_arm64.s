//go:build !race

#include "textflag.h"

// func Publish(word *atomic.Uint64, v uint64, near, far *byte)
//
// STLR is what sync/atomic stores with. It needs no fence: it follows every earlier access, and a
// later LDAR, which is what sync/atomic loads with, cannot pass it. A plain load can.
TEXT ·Publish(SB), NOSPLIT, $0-32
	MOVD word+0(FP), R0
	MOVD v+8(FP), R1
	MOVD near+16(FP), R2
	MOVD far+24(FP), R3
	STLR R1, (R0)
	PRFM (R2), PSTL1KEEP
	PRFM (R3), PSTL1KEEP
	RET

// func Relax()
//
// Callers count rounds, and expect each to take about as long as amd64's PAUSE. ISB does, and Go's
// runtime spins with it too. YIELD takes no time on a core with one thread.
TEXT ·Relax(SB), NOSPLIT, $0-0
	ISB $15
	RET

// func Own(lines []byte)
TEXT ·Own(SB), NOSPLIT, $0-24
	MOVD lines_base+0(FP), R0
	MOVD lines_len+8(FP), R1
	B    test

again:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0
	SUB  $64, R1

test:
	CMP $0, R1
	BGT again
	RET
