// A captured variable has a global's address, and the frame holds nothing.
package main

import "time"

type server struct{ done chan int }

var first, second server

//go:noinline
func owner() {
	s := &first
	choose := func() { s = &second }
	choose()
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
		println("released: variable_holds_global")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
