#include "textflag.h"

// func Publish(word *atomic.Uint64, v uint64, near, far *byte)
TEXT ·Publish(SB), NOSPLIT, $0-32
	MOVD word+0(FP), R0
	MOVD v+8(FP), R1
	MOVD near+16(FP), R2
	MOVD far+24(FP), R3
	STLR R1, (R0) // as sync/atomic stores
	PRFM (R2), PSTL1KEEP
	PRFM (R3), PSTL1KEEP
	RET

// func Relax()
TEXT ·Relax(SB), NOSPLIT, $0-0
	YIELD
	RET
