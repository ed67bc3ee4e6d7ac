// The frame that releases the waiter has made the slice that holds the channel.
package main

import "time"

//go:noinline
func sliceOwner(c chan int, n int) {
	waiting := make([]chan int, n)
	waiting[0] = c
	time.Sleep(2 * time.Second)
	close(waiting[0])
}

//go:noinline
func start() {
	c := make(chan int)
	go sliceOwner(c, 9)
	go func() {
		<-c
		println("released: made_slice")
	}()
}

func main() {
	start()
	time.Sleep(2500 * time.Millisecond)
}
