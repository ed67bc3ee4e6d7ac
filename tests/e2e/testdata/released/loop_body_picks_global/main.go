// The inlined body of a loop over a function picks a global's address.
package main

import "time"

type server struct{ done chan int }

var first, second server

func once(yield func() bool) { yield() }

//go:noinline
func owner() {
	s := &first
	for range once {
		s = &second
	}
	time.Sleep(2 * time.Second)
	close(s.done)
}

//go:noinline
func start() {
	c := make(chan int)
	second.done = c
	go owner()
	go func() {
		<-c
		println("released: loop_body_picks_global")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
