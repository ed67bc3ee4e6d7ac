#include "textflag.h"

// Jumps to the closure in the first word of its argument. Go's own calling convention needs zero in X15.
TEXT ·callFirst(SB), NOSPLIT, $0-8
	MOVQ hooks+0(FP), AX
	MOVQ (AX), DX
	MOVQ (DX), AX
	XORPS X15, X15
	JMP  AX
