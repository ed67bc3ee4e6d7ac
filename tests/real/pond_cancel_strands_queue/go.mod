module pond_cancel_strands_queue

go 1.22

require (
	github.com/alitto/pond v1.8.3
	service v0.0.0
)

replace service => ../service
