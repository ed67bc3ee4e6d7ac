// An inlined closure has only a global's address.
package main

import "time"

type server struct{ done chan int }

var only server

func stopper(s *server) func() { return func() { close(s.done) } }

//go:noinline
func owner() {
	stop := stopper(&only)
	time.Sleep(2 * time.Second)
	stop()
}

//go:noinline
func start() {
	c := make(chan int)
	only.done = c
	go owner()
	go func() {
		<-c
		println("released: inlined_closure_of_global")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
