// A ferry serves only the first berth of a harbour, and a traveller waits at the second.
// Nothing is stuck: at 3 s main swaps the berths through a second slice over the same array.
package main

import (
	"fmt"
	"time"
)

type berth struct {
	number  int
	gangway chan string
}

type harbour struct{ berths []berth }

func (h *harbour) ferry() {
	select {
	case h.berths[0].gangway <- "all aboard":
	case <-time.After(500 * time.Millisecond):
	}
}

func main() {
	h := new(harbour)
	for number := range 2 {
		h.berths = append(h.berths, berth{number, make(chan string)})
	}
	chart := h.berths[:0]
	go func(gangway chan string) { fmt.Println("released: traveller,", <-gangway) }(h.berths[1].gangway)
	for range 6 {
		h.ferry()
	}
	chart = chart[:2]
	chart[0], chart[1] = chart[1], chart[0]
	h.ferry()
	time.Sleep(time.Second)
}
