// A lock is overwritten through a pointer to an array that was made from a slice.
package main

import "time"

type slot struct {
	ready bool
	done  chan int
}

var slots []slot
var last *slot

//go:noinline
func owner() {
	time.Sleep(2 * time.Second)
	*(*[1]slot)(slots[3:]) = [1]slot{{true, last.done}}
	if last.ready {
		close(last.done)
	}
}

//go:noinline
func start() {
	c := make(chan int)
	slots = make([]slot, 4)
	last = &slots[3]
	last.done = c
	go owner()
	go func() {
		<-c
		println("released: overwrite_through_array")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
