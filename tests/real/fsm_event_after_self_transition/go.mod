module fsm_event_after_self_transition

go 1.22

require (
	github.com/looplab/fsm v1.0.1
	service v0.0.0
)

replace service => ../service
