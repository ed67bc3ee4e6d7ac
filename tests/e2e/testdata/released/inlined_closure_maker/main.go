// The function that makes the releasing closure is inlined without a trace.
package main

import "time"

func closerOf(c chan int) func() {
	return func() { close(c) }
}

//go:noinline
func closeLater(c chan int) {
	finish := closerOf(c)
	time.Sleep(2 * time.Second)
	finish()
}

//go:noinline
func start() {
	c := make(chan int)
	go closeLater(c)
	go func() {
		<-c
		println("released: inlined_closure_maker")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
