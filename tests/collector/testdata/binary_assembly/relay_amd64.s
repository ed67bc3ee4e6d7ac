TEXT ·relay(SB), $8-0
	INCQ ·count(SB)
	CALL ·produce(SB)
	RET
