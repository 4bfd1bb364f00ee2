#include "textflag.h"

// For each half of a register: the shuffle that reverses its bytes.
DATA reverse<>+0(SB)/8, $0x08090a0b0c0d0e0f
DATA reverse<>+8(SB)/8, $0x0001020304050607
GLOBL reverse<>(SB), RODATA|NOPTR, $16

// The counter's offsets in the two halves, and what takes both to the next two blocks.
DATA counting<>+16(SB)/8, $1
DATA counting<>+32(SB)/8, $2
DATA counting<>+48(SB)/8, $2
GLOBL counting<>(SB), RODATA|NOPTR, $64

// The middle terms of POLYVAL's polynomial, in each half.
DATA polynomial<>+0(SB)/8, $0xc200000000000000
DATA polynomial<>+16(SB)/8, $0xc200000000000000
GLOBL polynomial<>(SB), RODATA|NOPTR, $32

// A step is eight blocks. Y0 to Y3 hold their key stream, and Y4 to Y7 their ciphertext.
#define LOW Y8
#define MIDDLE Y9
#define HIGH Y10
#define TEMP Y11
#define COUNTER Y12
#define REVERSE Y13
#define HASH Y14 // its upper half is zero

#define COUNT(stream) \
	VPSHUFB REVERSE, COUNTER, stream; \
	VPADDD  counting<>+32(SB), COUNTER, COUNTER

#define ROUND(instruction, n) \
	VMOVDQU     (32*n)(AX), TEMP; \
	instruction TEMP, Y0, Y0;     \
	instruction TEMP, Y1, Y1;     \
	instruction TEMP, Y2, Y2;     \
	instruction TEMP, Y3, Y3

#define CRYPT(n, stream, input) \
	VMOVDQU (32*n)(SI), input;     \
	VPXOR   input, stream, stream; \
	VMOVDQU stream, (32*n)(DI)

#define PRODUCT(halves, blocks, sum) \
	VPCLMULQDQ halves, Y15, blocks, TEMP; \
	VPXOR      TEMP, sum, sum

#define MULTIPLY(n, blocks) \
	VMOVDQU (32*n)(BX), Y15;          \
	VPSHUFB REVERSE, blocks, blocks;  \
	PRODUCT($0x00, blocks, LOW);      \
	PRODUCT($0x01, blocks, MIDDLE);   \
	PRODUCT($0x10, blocks, MIDDLE);   \
	PRODUCT($0x11, blocks, HIGH)

// FOLD adds the multiple of the polynomial that clears the low 64 bits of from.
#define FOLD(from, into) \
	VPCLMULQDQ $0x00, polynomial<>(SB), from, TEMP; \
	VPSHUFD    $0x4e, from, from;                   \
	VPXOR      from, into, into;                    \
	VPXOR      TEMP, into, into

// The hash of a step, in five parts. The hash so far joins the first block, which goes last.
#define HASH1 VPXOR LOW, LOW, LOW; VPXOR MIDDLE, MIDDLE, MIDDLE; VPXOR HIGH, HIGH, HIGH; MULTIPLY(3, Y7)
#define HASH2 MULTIPLY(2, Y6)
#define HASH3 MULTIPLY(1, Y5)
#define HASH4 VPSHUFB REVERSE, HASH, HASH; VPXOR HASH, Y4, Y4; MULTIPLY(0, Y4)
#define HASH5 FOLD(LOW, MIDDLE); FOLD(MIDDLE, HIGH); VEXTRACTI128 $1, HIGH, X14; VPXOR X10, X14, X14
#define NOTHING NOP

// ENCRYPT makes a step's key stream, and does five other things on the way.
#define ENCRYPT(first, second, third, fourth, fifth) \
	COUNT(Y0); COUNT(Y1); COUNT(Y2); COUNT(Y3);   \
	ROUND(VPXOR, 0); first;                       \
	ROUND(VAESENC, 1); ROUND(VAESENC, 2); second; \
	ROUND(VAESENC, 3); ROUND(VAESENC, 4); third;  \
	ROUND(VAESENC, 5); ROUND(VAESENC, 6); fourth; \
	ROUND(VAESENC, 7); ROUND(VAESENC, 8); fifth;  \
	ROUND(VAESENC, 9); ROUND(VAESENCLAST, 10)

// func steps(keys *roundKeys, by *factors, counter, hash *value, dst, src *byte, n int, sealing bool)
TEXT ·steps(SB), NOSPLIT, $0-57
	MOVQ keys+0(FP), AX
	MOVQ by+8(FP), BX
	MOVQ counter+16(FP), CX
	MOVQ hash+24(FP), DX
	MOVQ dst+32(FP), DI
	MOVQ src+40(FP), SI
	MOVQ n+48(FP), R8
	MOVB sealing+56(FP), R9

	VBROADCASTI128 reverse<>(SB), REVERSE
	VBROADCASTI128 (CX), COUNTER
	VPADDD         counting<>(SB), COUNTER, COUNTER
	VMOVDQU        (DX), X14

	// Each step hashes the ciphertext of the one before between its rounds, as the two kinds of
	// instruction use different parts of the processor.
	ENCRYPT(NOTHING, NOTHING, NOTHING, NOTHING, NOTHING)

next:
	CRYPT(0, Y0, Y4)
	CRYPT(1, Y1, Y5)
	CRYPT(2, Y2, Y6)
	CRYPT(3, Y3, Y7)
	TESTB   R9, R9
	JZ      crypted
	VMOVDQA Y0, Y4
	VMOVDQA Y1, Y5
	VMOVDQA Y2, Y6
	VMOVDQA Y3, Y7

crypted:
	ADDQ $128, SI
	ADDQ $128, DI
	SUBQ $128, R8
	JLE  last
	ENCRYPT(HASH1, HASH2, HASH3, HASH4, HASH5)
	JMP  next

last:
	HASH1
	HASH2
	HASH3
	HASH4
	HASH5
	VMOVDQU X14, (DX)
	VZEROUPPER
	RET

// func subWord(word uint32) uint32
TEXT ·subWord(SB), NOSPLIT, $0-12
	MOVL            word+0(FP), AX
	MOVQ            AX, X0
	PSHUFD          $0, X0, X0
	AESKEYGENASSIST $0, X0, X0
	MOVQ            X0, AX
	MOVL            AX, ret+8(FP)
	RET

// func extendedFeatures() uint32
TEXT ·extendedFeatures(SB), NOSPLIT, $0-4
	MOVL $7, AX
	XORL CX, CX
	CPUID
	MOVL CX, ret+0(FP)
	RET
