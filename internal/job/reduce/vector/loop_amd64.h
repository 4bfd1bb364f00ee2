// LOOP runs STEP(at) for each 32 of CX bytes, four at a time while it can, and returns. DI is dst,
// SI is left or src, and DX is right. A scale is 2 for the float32 side of a conversion.

#define ADVANCE(n, dstScale, srcScale) \
	ADDQ $(n*dstScale), DI \
	ADDQ $(n*srcScale), SI \
	ADDQ $n, DX            \
	SUBQ $n, CX

#define LOOP(dstScale, srcScale) \
	SUBQ    $128, CX                 \
	JB      rest                     \
	PCALIGN $32                      \
four:                                \
	STEP(0)                          \
	STEP(32)                         \
	STEP(64)                         \
	STEP(96)                         \
	ADVANCE(128, dstScale, srcScale) \
	JAE     four                     \
rest:                                \
	ADDQ    $128, CX                 \
	JZ      done                     \
one:                                 \
	STEP(0)                          \
	ADVANCE(32, dstScale, srcScale)  \
	JA      one                      \
done:                                \
	VZEROUPPER                       \
	RET
