// A recorder holds its tape's lock while it offers a frame, and the only close of its stop channel is behind such a lock.
// Nothing is stuck: both tapes of the deck share that channel, and at 3 s the one whose lock is free closes it.
package main

import (
	"fmt"
	"sync"
	"time"
)

type tape struct {
	mu       sync.Mutex
	frames   chan int
	powerOff chan struct{}
}

func load(powerOff chan struct{}) *tape { return &tape{frames: make(chan int), powerOff: powerOff} }

func (t *tape) record() {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.frames <- 0:
	case <-t.powerOff:
		fmt.Println("released: recorder")
	}
}

func (t *tape) switchOff() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.powerOff)
}

func main() {
	deck := make(chan struct{})
	left, right := load(deck), load(deck)
	go left.record()
	time.Sleep(3 * time.Second)
	right.switchOff()
	time.Sleep(time.Second)
}
