// A captured closure is inlined, so memory has no value of it.
package main

import "time"

//go:noinline
func start() {
	c := make(chan int)
	finish := func(c chan int) { close(c) }
	go func() {
		time.Sleep(2 * time.Second)
		finish(c)
	}()
	go func() {
		<-c
		println("released: captured_helper_inlined")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
