// The function that gives the lock's address is inlined without a trace.
package main

import (
	"sync"
	"time"
)

var bolt sync.Mutex

func theBolt() *sync.Mutex { return &bolt }

//go:noinline
func porter() {
	held := theBolt()
	time.Sleep(2 * time.Second)
	held.Unlock()
}

//go:noinline
func start() {
	bolt.Lock()
	go porter()
	go func() {
		bolt.Lock()
		println("released: inlined_getter_of_global")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
