#include "textflag.h"

// func dot(weights, samples []float32) float32
TEXT ·dot(SB), NOSPLIT, $0-52
	MOVQ weights_base+0(FP), SI
	MOVQ weights_len+8(FP), CX
	MOVQ samples_base+24(FP), DI
	XORPS X0, X0
	XORPS X3, X3
	JMP next

eight:
	MOVUPS (SI)(CX*4), X1
	MOVUPS (DI)(CX*4), X2
	MOVUPS 16(SI)(CX*4), X4
	MOVUPS 16(DI)(CX*4), X5
	MULPS X1, X2
	MULPS X4, X5
	ADDPS X2, X0
	ADDPS X5, X3

next:
	SUBQ $8, CX
	JGE eight
	CMPQ CX, $-4
	JNE sum
	MOVUPS (SI), X1
	MOVUPS (DI), X2
	MULPS X1, X2
	ADDPS X2, X0

sum:
	ADDPS X3, X0
	MOVHLPS X0, X1
	ADDPS X1, X0
	PSHUFD $1, X0, X1
	ADDSS X1, X0
	MOVSS X0, ret+48(FP)
	RET
