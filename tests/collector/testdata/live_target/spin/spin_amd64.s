#include "textflag.h"

// Each also clears the registers in which its caller may have left a copy.
#define FORGET \
	MOVQ $0, channel+0(FP); \
	XORL AX, AX; XORL BX, BX; XORL CX, CX; XORL DX, DX; XORL SI, SI; XORL DI, DI; \
	XORL R8, R8; XORL R9, R9; XORL R10, R10; XORL R11, R11; XORL R12, R12

TEXT ·InRegister(SB), NOSPLIT, $0-8
	MOVQ channel+0(FP), R13
	FORGET
loop:
	PAUSE
	JMP loop

TEXT ·InVector(SB), NOSPLIT, $0-8
	MOVQ channel+0(FP), X9
	FORGET
loop:
	PAUSE
	JMP loop
