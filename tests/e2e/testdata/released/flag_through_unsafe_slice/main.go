// A flag is set through unsafe.Slice.
package main

import (
	"time"
	"unsafe"
)

type server struct {
	done  chan int
	state int32
}

//go:noinline
func check(s *server) {
	if s.state == 1 {
		close(s.done)
	}
}

//go:noinline
func setter(view []int32) { time.Sleep(time.Second); view[0] = 1 }

var current *server

//go:noinline
func checker() { time.Sleep(2 * time.Second); check(current) }

//go:noinline
func start() {
	c := make(chan int)
	current = &server{done: c}
	go setter(unsafe.Slice(&current.state, 1))
	go checker()
	go func() {
		<-c
		println("released: flag_through_unsafe_slice")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
