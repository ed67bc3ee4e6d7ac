// The compiler does not read back a variable's address that it has just stored.
package main

import (
	"sync"
	"time"
)

var latch sync.Mutex

type ticket struct{ lock *sync.Mutex }

//go:noinline
func usher(t *ticket) {
	t.lock = &latch
	held := t.lock
	time.Sleep(2 * time.Second)
	held.Unlock()
}

//go:noinline
func start() {
	latch.Lock()
	go usher(new(ticket))
	go func() {
		latch.Lock()
		println("released: forwarded_global")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
