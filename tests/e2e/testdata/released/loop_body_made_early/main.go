// The compiler makes the body of a loop over a function before it asks for the function.
package main

import "time"

type server struct{ done chan int }

//go:noinline
func steps() func(func() bool) {
	time.Sleep(2 * time.Second)
	return func(yield func() bool) { yield() }
}

//go:noinline
func owner(s *server) {
	for range steps() {
		close(s.done)
	}
}

var kept *server

//go:noinline
func start() {
	s := &server{make(chan int)}
	kept = s
	go owner(s)
	go func() {
		<-s.done
		println("released: loop_body_made_early")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
