// A captured function is called directly, so memory has no value of it.
package main

import "time"

func shut(c chan int) { close(c) }

//go:noinline
func start() {
	c := make(chan int)
	finish := shut
	go func() {
		time.Sleep(2 * time.Second)
		finish(c)
	}()
	go func() {
		<-c
		println("released: captured_named_function")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
