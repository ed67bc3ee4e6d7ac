// Command crowd keeps 100,000 goroutines parked, as a server does for idle sessions. About a thousand times a second it
// replaces one, with its channel, and has a short-lived goroutine exchange a message with another.
package main

import (
	"errors"
	"math/rand/v2"
	"time"

	"chanwatch/tools/bench/services/internal/harness"
)

const sessions = 100_000

type ping struct{ answer chan<- struct{} }

func open() chan<- ping {
	inbox := make(chan ping)
	go func() {
		for p := range inbox {
			p.answer <- struct{}{}
		}
	}()
	return inbox
}

func main() {
	inboxes := make([]chan<- ping, sessions)
	for i := range inboxes {
		inboxes[i] = open()
	}
	harness.Load(1, func(int) error {
		replaced := rand.IntN(sessions)
		close(inboxes[replaced])
		inboxes[replaced] = open()

		answer := make(chan struct{})
		go func() { inboxes[rand.IntN(sessions)] <- ping{answer} }()
		<-answer
		time.Sleep(time.Millisecond)
		return nil
	})
	harness.Obey(func() error { return errors.New("crowd has no deadlock to plant") })
}
