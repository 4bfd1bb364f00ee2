#include "textflag.h"

// func PrefetchWrite(p *byte)
TEXT ·PrefetchWrite(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

// func Relax()
TEXT ·Relax(SB), NOSPLIT, $0-0
	YIELD
	RET
