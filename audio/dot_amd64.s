#include "textflag.h"

// func dot(weights, samples []float32) float32
TEXT ·dot(SB), NOSPLIT, $0-52
	MOVQ weights_base+0(FP), SI
	MOVQ weights_len+8(FP), CX
	MOVQ samples_base+24(FP), DI
	XORPS X0, X0
	JMP next

four:
	MOVUPS (SI)(CX*4), X1
	MOVUPS (DI)(CX*4), X2
	MULPS X1, X2
	ADDPS X2, X0

next:
	SUBQ $4, CX
	JGE four

	MOVHLPS X0, X1
	ADDPS X1, X0
	PSHUFD $1, X0, X1
	ADDSS X1, X0
	MOVSS X0, ret+48(FP)
	RET
