#include "textflag.h"

TEXT ·Enter(SB), NOSPLIT, $0-0
	JMP ·fromAssembly(SB)
