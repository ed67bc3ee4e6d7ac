// A hub keeps its subscribers as interfaces in a map of slices. One reads a single message and never unsubscribes.
// The second broadcast is stuck in a method promoted from an embedded struct; main only counts topics.
package main

import (
	"fmt"
	"time"
)

type subscriber interface{ deliver(message string) }

type inbox struct{ messages chan string }

func (i inbox) deliver(message string) {
	i.messages <- message // want: partial-deadlock
}

type visitor struct{ inbox }

func (v *visitor) glance() { fmt.Println("read", <-v.messages) }

type hub map[string][]subscriber

func (h hub) broadcast(topic string, messages ...string) {
	for _, message := range messages {
		for _, s := range h[topic] {
			s.deliver(message)
		}
	}
}

func main() {
	v := &visitor{inbox{make(chan string)}}
	h := hub{"news": {v}}
	glance := v.glance
	go glance()
	go h.broadcast("news", "first", "second")
	for range 4 {
		time.Sleep(time.Second)
		fmt.Println("topics:", len(h))
	}
}
