// LOOP runs STEP(at) for each 16 of R3 bytes, four at a time while it can, and returns. R0 is dst,
// R1 is left or src, and R2 is right. A scale is 2 for the float32 side of a conversion.

#define ADVANCE(n, dstScale, srcScale) \
	ADD  $(n*dstScale), R0 \
	ADD  $(n*srcScale), R1 \
	ADD  $n, R2            \
	SUBS $n, R3

#define LOOP(dstScale, srcScale) \
	SUBS $64, R3                    \
	BLO  rest                       \
four:                               \
	STEP(0)                         \
	STEP(16)                        \
	STEP(32)                        \
	STEP(48)                        \
	ADVANCE(64, dstScale, srcScale) \
	BHS  four                       \
rest:                               \
	ADDS $64, R3                    \
	BEQ  done                       \
one:                                \
	STEP(0)                         \
	ADVANCE(16, dstScale, srcScale) \
	BHI  one                        \
done:                               \
	RET
