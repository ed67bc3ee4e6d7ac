module chanwatch/tests/campaign/suites

go 1.26.0

require (
	github.com/alitto/pond v1.8.3
	github.com/creachadair/jrpc2 v0.35.4
	github.com/cskr/pubsub v1.0.2
	github.com/hashicorp/yamux v0.0.0-20211028200310-0bc27b27de87
	github.com/jackc/puddle/v2 v2.2.4
	github.com/jonboulle/clockwork v0.5.0
	github.com/looplab/fsm v1.0.1
	github.com/robfig/cron/v3 v3.0.1
	github.com/sourcegraph/conc v0.3.0
	golang.org/x/sync v0.1.0
)

require (
	go.uber.org/atomic v1.7.0 // indirect
	go.uber.org/multierr v1.9.0 // indirect
)
