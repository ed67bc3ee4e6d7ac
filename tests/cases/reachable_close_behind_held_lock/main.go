// A recorder holds its tape's lock while it offers a frame that nobody takes. Eject would release it, and a timer will
// call that, but it needs the same lock first. A second tape records and is ejected as it should be.
package main

import (
	"sync"
	"time"
)

type tape struct {
	mu      sync.Mutex
	frames  chan int
	ejected chan struct{}
}

func load() *tape { return &tape{frames: make(chan int), ejected: make(chan struct{})} }

func (t *tape) record(frame int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select { // want: partial-deadlock
	case t.frames <- frame:
	case <-t.ejected:
	}
}

func (t *tape) eject() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.ejected)
}

func main() {
	jammed, sound := load(), load()
	go jammed.record(0)
	time.AfterFunc(time.Hour, jammed.eject)
	for frame := range 8 {
		go sound.record(frame)
		time.Sleep(500 * time.Millisecond)
		<-sound.frames
	}
	sound.eject()
}
