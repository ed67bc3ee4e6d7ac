// One goroutine both delivers messages and takes commands in cskr/pubsub. A subscriber that stops reading and then
// unsubscribes waits for that goroutine, which is waiting for room in the subscriber's channel.
package main

import (
	"sync/atomic"
	"time"

	"github.com/cskr/pubsub"

	"service"
)

type exchange struct {
	hub    *pubsub.PubSub
	trades atomic.Int64
}

func open() service.Instance {
	e := &exchange{hub: pubsub.New(2)}
	go e.count(e.hub.Sub("trades"))
	return e
}

func (e *exchange) count(trades <-chan any) {
	for range trades {
		e.trades.Add(1)
	}
}

func (e *exchange) Work() { e.hub.Pub(100, "trades") }

// Break takes one quote out of a burst and leaves.
func (e *exchange) Break() {
	quotes := e.hub.Sub("quotes")
	defer e.hub.Unsub(quotes, "quotes")
	go e.quote()
	<-quotes
	time.Sleep(200 * time.Millisecond)
}

func (e *exchange) quote() {
	for price := range 10 {
		e.hub.Pub(price, "quotes")
	}
}

func (e *exchange) Close() { e.hub.Shutdown() }

func main() { service.Run(open) }
