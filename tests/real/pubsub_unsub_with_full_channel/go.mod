module pubsub_unsub_with_full_channel

go 1.22

require (
	github.com/cskr/pubsub v1.0.2
	service v0.0.0
)

replace service => ../service
