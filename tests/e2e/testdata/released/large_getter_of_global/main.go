// A getter is small enough to inline only because a constant turns most of it off.
package main

import "time"

const debug = false

type server struct{ done chan int }

var only server

func current() *server {
	if debug {
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
		println(only.done, len(only.done), cap(only.done))
	}
	return &only
}

//go:noinline
func owner() {
	s := current()
	time.Sleep(2 * time.Second)
	close(s.done)
}

//go:noinline
func start() {
	c := make(chan int)
	only.done = c
	go owner()
	go func() {
		<-c
		println("released: large_getter_of_global")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
