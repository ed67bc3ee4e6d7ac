// The frame that releases the waiter has made the channel itself.
package main

import "time"

//go:noinline
func owner() {
	c := make(chan int)
	go func() {
		<-c
		println("released: made_channel")
	}()
	time.Sleep(2 * time.Second)
	close(c)
}

//go:noinline
func start() { go owner() }

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
