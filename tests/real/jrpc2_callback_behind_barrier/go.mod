module jrpc2_callback_behind_barrier

go 1.22

require (
	github.com/creachadair/jrpc2 v0.35.4
	service v0.0.0
)

require golang.org/x/sync v0.0.0-20210220032951-036812b2e83c // indirect

replace service => ../service
