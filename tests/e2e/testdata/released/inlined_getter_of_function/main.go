// The function that gives the releasing function is inlined without a trace.
package main

import "time"

//go:noinline
func ring(c chan int) { close(c) }

func pick() func(chan int) { return ring }

//go:noinline
func ringer(c chan int) {
	action := pick()
	time.Sleep(2 * time.Second)
	action(c)
}

//go:noinline
func start() {
	c := make(chan int)
	go ringer(c)
	go func() {
		<-c
		println("released: inlined_getter_of_function")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
