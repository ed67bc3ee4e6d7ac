// Package suites pins the packages whose own tests `campaign suites` runs. None of those tests leaves the host.
package suites

import (
	_ "github.com/alitto/pond"
	_ "github.com/creachadair/jrpc2"
	_ "github.com/cskr/pubsub"
	_ "github.com/hashicorp/yamux"
	_ "github.com/jackc/puddle/v2"
	_ "github.com/jonboulle/clockwork"
	_ "github.com/looplab/fsm"
	_ "github.com/robfig/cron/v3"
	_ "github.com/sourcegraph/conc/pool"
	_ "golang.org/x/sync/singleflight"
)
