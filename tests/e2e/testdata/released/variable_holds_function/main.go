// A captured variable has a function, and the frame holds nothing.
package main

import "time"

var done chan int

//go:noinline
func nothing() {}

//go:noinline
func finish() { close(done) }

//go:noinline
func owner() {
	f := nothing
	choose := func() { f = finish }
	choose()
	time.Sleep(2 * time.Second)
	f()
}

//go:noinline
func start() {
	c := make(chan int)
	done = c
	go owner()
	go func() {
		<-c
		println("released: variable_holds_function")
	}()
}

func main() {
	start()
	time.Sleep(2300 * time.Millisecond)
}
