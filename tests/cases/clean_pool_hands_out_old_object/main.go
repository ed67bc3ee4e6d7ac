// A caller waits on a request that has gone back to its pool, whose New makes only fresh ones.
// Nothing is stuck: at 3 s Get returns the old request, and main answers it.
package main

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

type request struct{ reply chan int }

var requests = sync.Pool{New: func() any { return &request{make(chan int, 1)} }}

func call() {
	r := requests.Get().(*request)
	// One Put could stay with this processor, out of main's reach.
	for range 16 {
		requests.Put(r)
	}
	fmt.Println("released: caller, with", <-r.reply)
}

func main() {
	debug.SetGCPercent(-1) // Collections empty a pool.
	go call()
	time.Sleep(3 * time.Second)
	requests.Get().(*request).reply <- 1
	time.Sleep(time.Second)
}
